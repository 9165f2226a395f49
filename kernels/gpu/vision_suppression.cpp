// The vision library's non-maximum suppression. kernels/vision/suppression.h defines the result.
//
// The boxes are ranked, and then decided in chunks, so that memory grows with their number and not with its square. For
// each chunk, `meet_survivors` strikes out what the earlier chunks' survivors cover, `compare_boxes` makes a matrix of
// bits of who covers whom, and `choose_survivors` walks it in order. The host waits only for the final count.
#include "kernels/gpu/portable.h"
#include "kernels/gpu/vision_constants.h"

#ifdef __OPENCL_VERSION__
#define count_bits(word) popcount(word)
#else
#define count_bits(word) __builtin_popcount(word)
#endif

/// Orders as the score does. NaN is above every number, and the two zeros are equal.
GPU_FUNCTION u32 key_of_score(u32 bits) {
    if ((bits & 0x7FFFFFFFU) > 0x7F800000U) {
        return 0xFFFFFFFFU;
    }
    return bits > 0x80000000U ? ~bits : bits | 0x80000000U;
}

/// Each box counts those that come before it. That is no more work than comparing the boxes is.
GPU_KERNEL(kVisionThreads)
rank_boxes(GPU_BUFFER(const u32, scores), GPU_BUFFER(i64, order), i64 count) {
    GPU_SHARED u32 keys[kVisionThreads];
    GPU_OPEN(const u32, scores);
    GPU_OPEN(i64, order);
    const i64 start = (i64)block_x() * kVisionThreads;
    const i64 index = start + thread_index();
    const u32 own = index < count ? key_of_score(scores[index]) : 1;
    i64 rank = 0;
    for (i64 first = 0; first < count; first += kVisionThreads) {
        keys[thread_index()] = first + thread_index() < count ? key_of_score(scores[first + thread_index()]) : 0;
        synchronize_block();
        // Equal keys at a lower index come first. No score has the key 0.
        const i32 lower = first < start ? kVisionThreads : (first == start ? thread_index() : 0);
        i32 before = 0;
        for (i32 other = 0; other < kVisionThreads; ++other) {
            before += keys[other] > (other < lower ? own - 1 : own) ? 1 : 0;
        }
        rank += before;
        synchronize_block();
    }
    if (index < count) {
        order[rank] = index;
    }
}

typedef struct {
    float left;
    float top;
    float right;
    float bottom;
    i64 group;
} Box;

/// Without `has_groups`, `groups` is not touched.
GPU_FUNCTION Box box_at(GPU_GLOBAL const float* boxes, GPU_GLOBAL const i64* groups, i64 has_groups, i64 index) {
    Box box;
    box.left = boxes[4 * index];
    box.top = boxes[4 * index + 1];
    box.right = boxes[4 * index + 2];
    box.bottom = boxes[4 * index + 3];
    box.group = has_groups != 0 ? groups[index] : 0;
    return box;
}

// Each product is a statement of its own, so that none is contracted and the outcome is the CPU's.
GPU_FUNCTION bool covers(Box better, Box box, float threshold) {
    const float width = GPU_MIN(better.right, box.right) - GPU_MAX(better.left, box.left);
    const float height = GPU_MIN(better.bottom, box.bottom) - GPU_MAX(better.top, box.top);
    const float intersection = (width > 0 ? width : 0) * (height > 0 ? height : 0);
    const float better_area = (better.right - better.left) * (better.bottom - better.top);
    const float area = (box.right - box.left) * (box.bottom - box.top);
    return better.group == box.group && intersection / (better_area + area - intersection) > threshold;
}

/// `order` starts at the chunk, which has `count` boxes. A block takes some survivors (x) and some of the chunk (y).
GPU_KERNEL(kVisionThreads)
meet_survivors(GPU_BUFFER(const float, boxes), GPU_BUFFER(const i64, groups), GPU_BUFFER(const i64, order),
               GPU_BUFFER(const i64, kept), GPU_BUFFER(const i64, kept_count), GPU_BUFFER(i32, struck), i64 count,
               i64 has_groups, i64 threshold_bits) {
    GPU_OPEN(const float, boxes);
    GPU_OPEN(const i64, groups);
    GPU_OPEN(const i64, order);
    GPU_OPEN(const i64, kept);
    GPU_OPEN(const i64, kept_count);
    GPU_OPEN(i32, struck);
    const i32 place = block_y() * kVisionThreads + thread_index();
    if (place >= count) {
        return;
    }
    const Box box = box_at(boxes, groups, has_groups, order[place]);
    const i64 first = (i64)block_x() * kVisionThreads;
    for (i64 other = first; other < GPU_MIN(first + kVisionThreads, *kept_count); ++other) {
        if (covers(box_at(boxes, groups, has_groups, kept[other]), box, float_of_bits(threshold_bits))) {
            raise_to(struck + place, 1);
            return;
        }
    }
}

/// A row of `matrix` has a bit for each later box that its own covers. A block takes some rows (x) of one word (y).
/// Words that lie wholly before the diagonal are neither written nor read.
GPU_KERNEL(kVisionThreads)
compare_boxes(GPU_BUFFER(const float, boxes), GPU_BUFFER(const i64, groups), GPU_BUFFER(const i64, order),
              GPU_BUFFER(u32, matrix), i64 count, i64 has_groups, i64 threshold_bits) {
    GPU_OPEN(const float, boxes);
    GPU_OPEN(const i64, groups);
    GPU_OPEN(const i64, order);
    GPU_OPEN(u32, matrix);
    const i32 row = block_x() * kVisionThreads + thread_index();
    const i32 first = 32 * block_y();
    if (row >= count || row >= first + 32) {
        return;
    }
    const Box better = box_at(boxes, groups, has_groups, order[row]);
    u32 word = 0;
    for (i32 bit = 0; bit < GPU_MIN(32, (i32)count - first); ++bit) {
        const Box box = box_at(boxes, groups, has_groups, order[first + bit]);
        word |= first + bit > row && covers(better, box, float_of_bits(threshold_bits)) ? 1U << bit : 0;
    }
    matrix[row * kVisionThreads + block_y()] = word;
}

/// One block, whose threads have 32 boxes each and take turns. It appends to `kept`.
GPU_KERNEL(kVisionThreads)
choose_survivors(GPU_BUFFER(const i64, order), GPU_BUFFER(const u32, matrix), GPU_BUFFER(const i32, struck),
                 GPU_BUFFER(i64, kept), GPU_BUFFER(i64, kept_count), i64 count) {
    GPU_SHARED u32 survivors[kVisionThreads];
    GPU_SHARED i64 earlier[1];
    GPU_OPEN(const i64, order);
    GPU_OPEN(const u32, matrix);
    GPU_OPEN(const i32, struck);
    GPU_OPEN(i64, kept);
    GPU_OPEN(i64, kept_count);
    const i32 own = thread_index();
    const i32 words = (i32)(count + 31) / 32;
    const i32 last_row = (i32)count - 1;
    if (own == words - 1) {
        earlier[0] = *kept_count;
    }
    u32 alive = 0;
    for (i32 bit = 0; bit < 32; ++bit) {
        alive |= 32 * own + bit < count && struck[32 * own + bit] == 0 ? 1U << bit : 0;
    }
    for (i32 turn = 0; turn < words; ++turn) {
        // Loading does not wait for the decisions, so a turn costs one trip to memory.
        u32 covered[32];
        GPU_UNROLL
        for (i32 bit = 0; bit < 32; ++bit) {
            const i32 row = GPU_MIN(32 * turn + bit, last_row);
            covered[bit] = own >= turn && own < words ? matrix[row * kVisionThreads + own] : 0;
        }
        if (own == turn) {
            GPU_UNROLL
            for (i32 bit = 0; bit < 32; ++bit) {
                alive &= (alive >> bit & 1U) != 0 ? ~covered[bit] : ~0U;
            }
            survivors[turn] = alive;
        }
        synchronize_block();
        const u32 decided = survivors[turn];
        GPU_UNROLL
        for (i32 bit = 0; bit < 32; ++bit) {
            alive &= (decided >> bit & 1U) != 0 ? ~covered[bit] : ~0U;
        }
    }
    i64 place = earlier[0];
    for (i32 word = 0; word < GPU_MIN(own, words); ++word) {
        place += count_bits(survivors[word]);
    }
    for (i32 bit = 0; bit < 32; ++bit) {
        if ((alive >> bit & 1U) != 0) {
            kept[place++] = order[32 * own + bit];
        }
    }
    if (own == words - 1) {
        *kept_count = place;
    }
}
