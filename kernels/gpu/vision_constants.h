// What the vision library's GPU kernels and the code that launches them agree on.
#pragma once

enum {
    kVisionThreads = 128,
    kVisionChannels = 4,                      // that a thread pools
    kSuppressionChunk = 32 * kVisionThreads,  // boxes: a word of bits for each thread
};

/// The messages of faults.
enum { kBadBatchIndex = 1, kBadCorner, kBadWinner };
