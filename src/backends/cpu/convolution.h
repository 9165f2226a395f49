// What the CPU's methods for convolutions share.
#pragma once

#include "backends/common/convolution.h"
#include "backends/cpu/block_product.h"

namespace ingot::cpu {

/// Whether the node's result would leave the second-level cache before its user reads it.
inline bool leaves_the_cache(const Node& node) { return estimate(node.result()->count()) > 100'000; }

/// An offer whose kernel takes the `Pooling` of kernels/conv/pooling.h.
struct PoolingOffer : ConvOffer {
    Expr before_pooling;  // empty unless it has taken on a pool
    bool adds = false;

    using ConvOffer::ConvOffer;

    void visit(FieldVisitor& visit) override;
    bool take_on(const Node& own, const Node& user) override;
    /// Defines `pooling` if there is one, and returns the field for `write_convolution`.
    std::vector<CpuWriter::Field> write_pooling(CpuWriter& out) const;
    std::string kernel_name(const std::string& plain) const {
        return with_format(plain, weights) + (before_pooling ? ".pooled" : "");
    }
};

/// See `Strips` in kernels/conv/convolution.h.
struct Strips {
    Size bands;
    Size pieces;
    Size height;  // these two are the most
    Size width;

    /// With at most `most_pixels` in each.
    static Strips of(const Geometry& conv, const Size& most_pixels);

    Blocks blocks(const Geometry& conv, const Size& span) const {
        return {conv.images * bands * pieces, span, conv.filters};
    }
    std::string text(CpuWriter& out) const { return out.fields({{"bands", bands}, {"pieces", pieces}}); }
};

/// For a product on the windows of each strip of floats, and the columns in a unit of work. `tall` ones are for a
/// kernel that gains from many rows.
std::pair<Strips, Size> strips_of_floats(const Geometry& conv, i64 block_percent, bool tall);

/// A guess at how many tiles of that side cover all images. `exactly` counts those along an axis of fixed size.
double estimated_tiles(const Geometry& conv, i64 side = 1,
                       const std::function<Size(const Axis<Size>&)>& exactly = &Axis<Size>::output);
/// Of the product on all windows, or on a `share` of their taps.
Cost direct_cost(const Geometry& conv, double share = 1);
/// Of a padded copy of the input.
Cost staging_cost(const Geometry& conv);

std::string axis_text(CpuWriter& out, const Axis<Size>& axis);

/// Defines a `Convolution` of that name, whose parts hold floats or bytes.
void write_convolution(CpuWriter& out, const Geometry& conv, const Blocks& blocks,
                       const std::vector<CpuWriter::Field>& more = {}, const std::string& name = "conv");

/// `scratch_bytes` follow the block product's own.
Work work_of(const Geometry& conv, const Blocks& blocks, const Size& scratch_bytes,
             const Size& multiply_adds_each_pixel);

/// The scratch of `convolve_staged` or `convolve_pooled`, after the block product's own.
Size staged_bytes(const Geometry& conv, const Strips& strips, bool planar, bool pools = false);

/// Writes the call of kernels/conv/direct.h, and returns its work. Without strips the input is read where it lies.
Work write_direct(CpuWriter& out, const Geometry& conv, const std::string& weights, const Blocks& blocks,
                  const std::optional<Strips>& strips, bool planar, const std::vector<CpuWriter::Field>& more = {},
                  bool pools = false);

}  // namespace ingot::cpu
