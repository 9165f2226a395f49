// example::KeepLargeBoxes: the boxes whose area is at least the attribute `min_area`, and those areas.
//
//     ingot compile model.onnx -o model.dll --op example::KeepLargeBoxes=keep_large_boxes.cpp

INGOT_SIGNATURE("float32[n, 4] -> float32[?, 4], float32[?]");

float area_of(const float* box) { return (box[2] - box[0]) * (box[3] - box[1]); }

// Gives one size for each `?` in the outputs.
void shape(const Call& call, i64* sizes) {
    const float min_area = call.real("min_area", 0);
    const float* boxes = call.input(0).data<float>();
    i64 kept = 0;
    for (i64 index = 0; index < call.input(0).size(0); ++index) {
        if (boxes[4 * index + 2] < boxes[4 * index]) {
            return call.fail("box {} ends before it starts", index);
        }
        kept += area_of(boxes + 4 * index) >= min_area ? 1 : 0;
    }
    sizes[0] = sizes[1] = kept;
}

void compute(const Call& call) {
    const float min_area = call.real("min_area", 0);
    const float* box = call.input(0).data<float>();
    float* kept = call.output(0).data<float>();
    float* areas = call.output(1).data<float>();
    for (i64 index = 0; index < call.input(0).size(0); ++index, box += 4) {
        if (area_of(box) >= min_area) {
            __builtin_memcpy(kept, box, 4 * sizeof(float));
            kept += 4;
            *areas++ = area_of(box);
        }
    }
}
