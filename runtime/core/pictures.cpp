#include "runtime/core/pictures.h"

#include "runtime/core/memory.h"

namespace ingot::runtime {
namespace {

constexpr i64 kLargestStride = i64{1} << 38;

/// 0 for a plane that the format lacks.
i64 bytes_in_row(i32 format, int plane, i64 width) {
    const i64 pairs = (width + 1) / 2;
    switch (format) {
        case INGOT_RGB:
        case INGOT_BGR: return plane == 0 ? 3 * width : 0;
        case INGOT_RGBA:
        case INGOT_BGRA: return plane == 0 ? 4 * width : 0;
        case INGOT_YUY2: return plane == 0 ? 4 * pairs : 0;
        case INGOT_NV12: return plane == 0 ? width : (plane == 1 ? 2 * pairs : 0);
        case INGOT_I420: return plane == 0 ? width : pairs;
        default: return plane == 0 ? width : 0;
    }
}

}  // namespace

bool accept_picture(const ingot_port& port, i64 index, const ingot_picture& picture, pictures::Frame& frame,
                    Status& status) {
    const auto fail = [&] {
        TextWriter text = status.fail(INGOT_INVALID_INPUT);
        return text << "picture " << index << " of input '" << port.name << "' ";
    };
    frame = {.format = picture.format, .height = picture.height, .width = picture.width};
    if (frame.format < INGOT_RGB || frame.format > INGOT_YUY2) {
        return fail() << "has the unknown format " << frame.format << "; give INGOT_RGB or one of those after it";
    }
    if (frame.width < 1 || frame.height < 1) {
        return fail() << "is empty: its width is " << frame.width << " and its height " << frame.height;
    }
    if (frame.width > pictures::kLargestSide || frame.height > pictures::kLargestSide) {
        return fail() << "has a side of more than " << pictures::kLargestSide << " pixels";
    }
    frame.colours = frame.format >= INGOT_NV12 ? picture.colours : INGOT_BT601;
    if (frame.colours < INGOT_BT601 || frame.colours > INGOT_BT709_FULL) {
        return fail() << "has the unknown colours " << frame.colours << "; give INGOT_BT601 or one of those after it";
    }
    const i64 largest_stride =
        kLargestBlock / frame.height < kLargestStride ? kLargestBlock / frame.height : kLargestStride;
    for (int plane = 0; plane < pictures::kMostPlanes; ++plane) {
        const i64 bytes = frame.row_bytes[plane] = bytes_in_row(picture.format, plane, frame.width);
        if (bytes == 0) {
            break;
        }
        const i64 stride = frame.strides[plane] = picture.strides[plane];
        frame.planes[plane] = reinterpret_cast<__UINTPTR_TYPE__>(picture.planes[plane]);
        if (picture.planes[plane] == nullptr) {
            return fail() << "has NULL for plane " << i64{plane};
        }
        if (stride > -bytes && stride < bytes) {
            return fail() << "has a stride of " << stride << " bytes in plane " << i64{plane}
                          << ", which is shorter than a row of " << bytes;
        }
        if (stride < -largest_stride || stride > largest_stride) {
            return fail() << "has the impossible stride " << stride << " in plane " << i64{plane};
        }
    }
    return true;
}

}  // namespace ingot::runtime
