// A method is one way to run an operation on a machine. It answers each node with an offer or with the reason that it
// makes none, and the cheapest offer wins. A backend is a list of methods, which the build collects from its files.
#pragma once

#include "ir/graph/builder.h"
#include "machine/gpu_options.h"
#include "machine/machine.h"
#include "plan/launch.h"

namespace ingot {

struct Cost {
    double multiply_adds = 0;
    double vector_operations = 0;
    double scalar_operations = 0;
    double floats_from_memory = 0;  // these two arrive while the multiply-adds are done
    double floats_from_cache = 0;

    Cost operator+(const Cost& other) const;
    double cycles(const Rates& rates) const;
};

/// The winner of an early method takes the node's place in the graph, so `visit` must list all that it refers to.
class Offer : public Operation {
public:
    Cost cost;
    bool rounds_differently = false;  // from the operation's own formula; `--exact` refuses it then
    Node* absorbed = nullptr;         // the producer of an operand, if the offer computes that too
    std::string layer_shape;          // all that its speed depends on, for tuning records; empty if it is not tuned
    i64 block_percent = 100;          // the rows in its blocks, against the default

    /// What the offer would cost if the library could grow by so many bytes.
    struct Room {
        i64 bytes = 0;
        Cost cost;
    };
    std::optional<Room> room;
    bool has_room = false;

    /// Prepares the weights. Only the winner does.
    virtual void pack(Builder& /*builder*/) {}
    /// Once all winners have packed: may take on the work of the result's only user, and is then put in its place.
    virtual bool take_on(const Node& /*own*/, const Node& /*user*/) { return false; }
    virtual Launches launches(const Node& node) const = 0;
};

struct Answer {
    std::unique_ptr<Offer> offer;
    const char* refusal = nullptr;

    Answer(const char* reason) : refusal(reason) {}  // NOLINT(google-explicit-constructor): methods return either
    template <std::derived_from<Offer> Own>
    Answer(Own own) : offer(std::make_unique<Own>(std::move(own))) {}  // NOLINT(google-explicit-constructor)
};

/// An offer to run a node as it stands, for a method that is not early.
Answer as_it_stands(const Node& node, const Cost& cost, std::function<Launches(const Node&)> launches);

/// What `--tune` decides for a layer, in place of the costs.
struct LayerChoice {
    std::string method;  // wins if it makes an offer
    bool exact = false;
    i64 block_percent = 100;

    bool operator==(const LayerChoice&) const = default;
};

/// How one node's method was chosen.
struct Decision {
    struct Bid {
        std::string method;
        double cycles = 0;
        std::string refusal;   // empty for an offer
        std::string absorbed;  // the layer that the offer computes too
    };

    std::string layer;
    std::string layer_shape;
    std::string winner;  // empty if the node decomposes instead
    std::vector<Bid> bids;
};

/// What the user asks for.
struct Request {
    bool optimize = true;  // false leaves only general kernels, unfused, to compare the optimized model with
    bool exact = false;
    double size_limit = 0;  // of the stored weights, in times the model's; 0 for the default
    std::string weights = "f32";
    Precision precision = Precision::kFloat32;
    bool precedes_suppression = false;  // of one layer: see layer_requests.h
    std::string preferred;              // a method that wins wherever it makes an offer
    std::function<LayerChoice(const std::string& layer_shape)> recorded;
    std::function<void(const Decision&)> observe;

    Tuning tuning() const { return optimize ? Tuning::kTuned : Tuning::kGeneral; }
};

struct Method {
    const char* name;
    const char* operation;
    std::function<Answer(const Node&, const Request&)> answer;
    /// Asked while the operation is whole, and can pack and absorb. The others are asked once the graph is final.
    bool is_early = false;
};

using Methods = std::vector<Method>;

/// A method that takes every node of its operation.
Method plain_method(const char* name, const char* operation, Launches (*launches)(const Node&, Tuning));

struct Backend {
    Machine machine;
    Methods methods;
    /// Puts the constants that maps and reductions read in that format of weights, in all bodies.
    void (*store_tables)(Graph& graph, const std::string& format) = nullptr;
};

}  // namespace ingot
