// A convolution as the methods of both backends see it.
#pragma once

#include "backends/common/panels.h"
#include "contract/axis.h"
#include "ir/graph/views.h"
#include "ir/operations/linear.h"
#include "plan/method.h"

namespace ingot {

inline bool is_unpadded(const Axis<Size>& axis) {
    return axis.pad == 0 && provably_at_most(axis.reach(axis.output), axis.input);
}

/// Over two axes; a convolution over one has a `y` of size 1. Over three, each slice counts as an image.
struct Geometry {
    struct Part {
        View view;  // [images, y, x, channels]
        i64 channels = 0;
    };

    std::vector<Part> parts;
    Size images = 1;
    Axis<Size> z;
    Axis<Size> y;
    Axis<Size> x;
    i64 channels = 0;  // these two count within one group
    i64 filters = 0;
    i64 groups = 1;

    Geometry() = default;
    /// With `in_parts`, an input that is concatenated for this convolution alone is read from where its parts lie.
    Geometry(const Conv& conv, const Value& result, bool in_parts);

    Size pixels() const { return images * y.output * x.output; }
    i64 taps() const { return z.taps * y.taps * x.taps; }
    bool is_depthwise() const { return groups > 1 && channels == 1 && filters == 1; }
    /// A first layer's, whose runs of channels are too short for the product's loop.
    bool has_few_channels() const { return groups == 1 && channels <= 4 && x.taps > 1; }
    /// Whether its input is one compact matrix with a row for each result.
    bool is_pointwise() const;

    /// Takes the input as one part, whose channels may lie in planes.
    void read_planes(Value* input);

    void visit(FieldVisitor& visit);
};

/// `value` where it lies, if its channels are neighbours there or `any_strides` will do.
Geometry::Part part_of(Value* value, bool any_strides = false);

/// Why no method for floats takes the convolution, or null.
const char* why_not_floats(const Node& node, bool takes_doubles = false, i64 most_axes = 2);

/// What all offers for convolutions have.
struct ConvOffer : Offer {
    Geometry conv;
    Panels weights;  // as the graph has them, until they are packed
    Expr finish;
    i64 repeats = 1;  // see `make_depthwise`

    ConvOffer() = default;
    ConvOffer(const Node& node, bool in_parts);

    const char* name() const override { return "conv"; }
    Expr* epilogue() override { return &finish; }
    void visit(FieldVisitor& visit) override;

    /// Whether it multiplies its input, as a matrix of pixels, by plain panels.
    virtual bool is_matrix_product() const { return false; }

    /// Makes one group of a depthwise convolution's many. A few filters for each channel count too: `pack_depthwise`
    /// repeats each channel of the input. False for any other convolution.
    bool make_depthwise();

    /// As `[groups][panels][taps and channels][16]`; with `planar` the channel comes before the taps.
    Panels packed_direct(Builder& builder, const Storage& storage, bool planar = false) const;
    void pack_depthwise(Builder& builder, const std::string& format = "f32");

private:
    Value* input_ = nullptr;  // only until it is packed
};

}  // namespace ingot
