// Float products and convolutions on packed weights. Each has a tuned kernel, whose header in kernels/ has the layouts.
#pragma once

#include "ir/linear_operations.h"
#include "ir/views.h"
#include "kernels/blocking.h"

namespace ingot {

struct PackedWeights {
    Value* data = nullptr;
    blocking::WeightFormat format = blocking::WeightFormat::kFloat32;
    Value* scales = nullptr;

    void visit(FieldVisitor& visit) {
        visit("weights", data);
        visit("format", format);
        visit("scales", scales);
    }
};

/// `batches` products of `rows` by `depth` times `depth` by the result's last size. In the offsets, index 0 is the
/// batch.
struct TiledProduct final : Operation {
    Size batches;
    Size rows;
    Size depth;
    Value* left = nullptr;
    Size left_offset;
    Size row_stride;
    PackedWeights weights;
    Size weights_offset;
    i64 block_percent = 100;  // see `LayerChoice`
    Expr finish;

    const char* name() const override { return "tiled_product"; }
    Expr* epilogue() override { return &finish; }
    void visit(FieldVisitor& visit) override {
        visit("batches", batches);
        visit("rows", rows);
        visit("depth", depth);
        visit("left", left);
        visit("left_offset", left_offset);
        visit("row_stride", row_stride);
        weights.visit(visit);
        visit("block_percent", block_percent);
        visit("weights_offset", weights_offset);
        visit("epilogue", finish);
    }
};

enum class ConvMethod : u8 { kInPlace, kStaged, kPlanar, kWinograd, kDepthwise, kClipped };

struct ConvAxis {
    Size input = 1;
    Size output = 1;
    i64 taps = 1;
    i64 stride = 1;
    i64 dilation = 1;
    Size pad;

    /// How much input `count` neighbouring windows cover.
    Size reach(const Size& count) const { return (count - 1) * stride + (taps - 1) * dilation + 1; }
    /// How many of Winograd's tiles cover the output.
    Size tiles(i64 tile) const {
        if (dilation == 1) {
            return ceil_div(output, tile);
        }
        return floor_div(output, tile * dilation) * dilation + min(floor_mod(output, tile * dilation), dilation);
    }
    bool is_unpadded() const { return pad == 0 && provably_at_most(reach(output), input); }

    void visit(FieldVisitor& visit) {
        visit("input", input);
        visit("output", output);
        visit("taps", taps);
        visit("stride", stride);
        visit("dilation", dilation);
        visit("pad", pad);
    }
};

/// A convolution over two axes; one over a single axis has a `y` of size 1.
struct TiledConv final : Operation {
    struct Part {
        View view;  // [images, y, x, channels]
        i64 channels = 0;
    };

    ConvMethod method = ConvMethod::kStaged;
    i64 tile = 0;  // these three are of Winograd's method
    Value* importance = nullptr;
    Value* direct_weights = nullptr;
    std::vector<Part> parts;
    Size images;
    ConvAxis y;
    ConvAxis x;
    i64 channels = 0;  // these two count within one group; a depthwise convolution counts as one group
    i64 filters = 0;
    i64 groups = 1;
    i64 group_width = 1;  // how many channels mix in the depthwise method
    PackedWeights weights;
    i64 block_percent = 100;
    Expr finish;
    // The pointwise convolution before a depthwise one, if it is fused. Its epilogue is over the depthwise input.
    Value* expansion_weights = nullptr;
    Expr expansion_finish;

    Size pixels() const { return images * y.output * x.output; }

    const char* name() const override { return "tiled_conv"; }
    Expr* epilogue() override { return &finish; }
    void visit(FieldVisitor& visit) override {
        visit("method", method);
        visit("tile", tile);
        visit("importance", importance);
        visit("direct_weights", direct_weights);
        for (Part& part : parts) {
            part.view.visit(visit);
            visit("part_channels", part.channels);
        }
        visit("images", images);
        y.visit(visit);
        x.visit(visit);
        visit("channels", channels);
        visit("filters", filters);
        visit("groups", groups);
        visit("group_width", group_width);
        weights.visit(visit);
        visit("block_percent", block_percent);
        visit("epilogue", finish);
        visit("expansion_weights", expansion_weights);
        visit("expansion_epilogue", expansion_finish);
    }
};

/// The width of the groups that `columns` are computed in: as equal as panels allow, and at most four of them.
i64 column_group(const Size& columns);

/// How many tiles go through Winograd's method together. More need more cache; fewer read the weights more often.
i64 winograd_block_tiles(const TiledConv& conv);

}  // namespace ingot
