#pragma once

#include "ir/operations/attention.h"
#include "plan/method.h"

namespace ingot {

/// What the offers of both backends for attention have.
struct AttentionOffer : Offer {
    Attention attention;

    explicit AttentionOffer(const Node& node) : attention(*node.as<Attention>()) {
        cost.multiply_adds = estimate(scores() * (attention.depth + attention.width));
    }

    const char* name() const override { return "attention"; }
    void visit(FieldVisitor& visit) override { attention.visit(visit); }

    Size scores() const { return product(attention.heads) * attention.query_count * attention.key_count; }
    Attention::Matrices output() const { return as_matrices(attention.position, Attention::kQuery).value(); }
    static Attention::Matrices matrices_of(const Expr& element, Attention::Index row) {
        return as_matrices(address_of(element).offset, row).value();
    }
};

}  // namespace ingot
