#include <gtest/gtest.h>

#include "ir/graph/builder.h"
#include "ir/graph/model.h"
#include "ir/operations/linear.h"

namespace ingot {
namespace {

Type floats(Shape shape) { return {.dtype = DType::kF32, .shape = std::move(shape)}; }

class Verifier : public testing::Test {
protected:
    template <class Op>
    bool passes(const Op& operation, const Shape& shape) {
        Node& node = Builder(*model_.graph).add_node(operation, {floats(shape)});
        bool passed = true;
        try {
            verify(model_);
        } catch (const InternalError&) {
            passed = false;
        }
        Graph::erase(node);
        return passed;
    }

    Value* input(const Shape& shape) const { return model_.graph->add_parameter(floats(shape)); }

private:
    Model model_;
};

TEST_F(Verifier, ReshapeKeepsTheCount) {
    EXPECT_TRUE(passes(Reshape(input({2, 6})), {3, 4}));
    EXPECT_FALSE(passes(Reshape(input({2, 6})), {3, 5}));
}

TEST_F(Verifier, ProductHasShapesThatMultiply) {
    MatMul product;
    product.left = input({2, 3});
    product.right = input({3, 5});
    product.finish = accumulator(DType::kF32);
    EXPECT_TRUE(passes(product, {2, 5}));
    EXPECT_FALSE(passes(product, {5, 2}));
    product.right = input({4, 5});
    EXPECT_FALSE(passes(product, {2, 5}));
}

TEST_F(Verifier, ConcatenationIsAsLongAsItsParts) {
    Concat concat;
    concat.parts = {input({2, 3}), input({1, 3})};
    EXPECT_TRUE(passes(concat, {3, 3}));
    EXPECT_FALSE(passes(concat, {4, 3}));
}

}  // namespace
}  // namespace ingot
