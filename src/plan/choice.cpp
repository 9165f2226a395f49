#include "plan/choice.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

namespace ingot {
namespace {

struct Bargain {
    const Node* node = nullptr;
    i64 bytes = 0;
    double saved_cycles = 0;
};

/// All the answers for one node.
class Auction {
public:
    enum class Bidders : u8 { kEarly, kLate, kForTheNodeAlone };

    Auction(const Node& node, const Backend& backend, const Request& request, Bidders bidders, i64 room = 0)
        : request_(request), room_(room), decision_{.layer = node.name} {
        const std::string_view operation = node.operation().name();
        for (const Method& method : backend.methods) {
            const bool alone = bidders == Bidders::kForTheNodeAlone;
            if (method.operation != operation || !(alone || method.is_early == (bidders == Bidders::kEarly))) {
                continue;
            }
            Answer answer = method.answer(node, request);
            Node* absorbed = answer.offer != nullptr ? answer.offer->absorbed : nullptr;
            if (absorbed == nullptr || !alone) {
                const double saved =
                    absorbed != nullptr ? Auction(*absorbed, backend, request, Bidders::kForTheNodeAlone).cycles() : 0;
                add(method, std::move(answer), backend.machine.rates, saved);
            }
        }
    }

    bool has_offer() const { return winner({}).has_value(); }

    /// The ways in which a larger library would run the node sooner.
    std::vector<Bargain> bargains(const Node& node, const Rates& rates) const {
        std::vector<Bargain> found;
        for (const std::unique_ptr<Offer>& offer : offers_) {
            if (offer != nullptr && offer->room && offer->room->cost.cycles(rates) < cycles()) {
                found.push_back({&node, offer->room->bytes, cycles() - offer->room->cost.cycles(rates)});
            }
        }
        return found;
    }

    /// Null if there is none.
    std::unique_ptr<Offer> take_winner() {
        std::optional<std::size_t> chosen = winner({});
        if (chosen) {
            decision_.layer_shape = offers_[*chosen]->layer_shape;
            const bool is_tuned = request_.recorded && !decision_.layer_shape.empty();
            const LayerChoice choice = is_tuned ? request_.recorded(decision_.layer_shape) : LayerChoice();
            chosen = winner(choice).value_or(*chosen);
            offers_[*chosen]->block_percent = choice.block_percent;
            decision_.winner = decision_.bids[*chosen].method;
        }
        if (request_.observe && !offers_.empty()) {
            request_.observe(decision_);
        }
        return chosen ? std::move(offers_[*chosen]) : nullptr;
    }

private:
    void add(const Method& method, Answer answer, const Rates& rates, double saved) {
        if (request_.exact && answer.offer != nullptr && answer.offer->rounds_differently) {
            answer = "it rounds differently, which --exact forbids";
        }
        if (Offer* offer = answer.offer.get(); offer != nullptr && offer->room && offer->room->bytes <= room_ &&
                                               offer->room->cost.cycles(rates) < offer->cost.cycles(rates)) {
            offer->cost = offer->room->cost;
            offer->has_room = true;
        }
        decision_.bids.push_back({.method = method.name,
                                  .cycles = answer.offer != nullptr ? answer.offer->cost.cycles(rates) - saved : 0,
                                  .refusal = answer.offer != nullptr ? "" : answer.refusal});
        if (answer.offer != nullptr && answer.offer->absorbed != nullptr) {
            decision_.bids.back().absorbed = answer.offer->absorbed->name;
        }
        offers_.push_back(std::move(answer.offer));
    }

    std::optional<std::size_t> winner(const LayerChoice& choice) const {
        const auto rank = [&](std::size_t number) {
            const Decision::Bid& bid = decision_.bids[number];
            return std::tuple(bid.method != request_.preferred, bid.method != choice.method, bid.cycles);
        };
        std::optional<std::size_t> best;
        for (std::size_t number = 0; number < offers_.size(); ++number) {
            if (offers_[number] != nullptr && !(choice.exact && offers_[number]->rounds_differently) &&
                (!best || rank(number) < rank(*best))) {
                best = number;
            }
        }
        return best;
    }

    double cycles() const { return has_offer() ? decision_.bids[*winner({})].cycles : 0; }

    const Request& request_;
    i64 room_;  // the bytes that the node may add to the library
    Decision decision_;
    std::vector<std::unique_ptr<Offer>> offers_;  // null for each bid that is a refusal
};

/// Shares out the bytes by which the library may grow, first where each saves most.
std::unordered_map<const Node*, Bargain> share_room(const Graph& graph, const Backend& backend,
                                                    const LayerRequests& requests, i64& room) {
    std::vector<Bargain> bargains;
    for (const Node* node : room > 0 ? graph.nodes() : std::vector<Node*>()) {
        append(bargains, Auction(*node, backend, requests.of(*node), Auction::Bidders::kEarly)
                             .bargains(*node, backend.machine.rates));
    }
    std::ranges::stable_sort(bargains, std::greater(),
                             [](const Bargain& one) { return one.saved_cycles / static_cast<double>(one.bytes); });
    std::unordered_map<const Node*, Bargain> taken;
    for (const Bargain& bargain : bargains) {
        Bargain& so_far = taken[bargain.node];
        if (bargain.saved_cycles > so_far.saved_cycles && bargain.bytes - so_far.bytes <= room) {
            room -= bargain.bytes - so_far.bytes;
            so_far = bargain;
        }
    }
    return taken;
}

struct StandingOffer final : Offer {
    Operation* operation = nullptr;
    std::function<Launches(const Node&)> launch;

    const char* name() const override { return operation->name(); }
    void visit(FieldVisitor& visit) override { operation->visit(visit); }
    Launches launches(const Node& node) const override { return launch(node); }
};

}  // namespace

Cost Cost::operator+(const Cost& other) const {
    return {.multiply_adds = multiply_adds + other.multiply_adds,
            .vector_operations = vector_operations + other.vector_operations,
            .scalar_operations = scalar_operations + other.scalar_operations,
            .floats_from_memory = floats_from_memory + other.floats_from_memory,
            .floats_from_cache = floats_from_cache + other.floats_from_cache};
}

double Cost::cycles(const Rates& rates) const {
    constexpr double kShareNotHidden = 0.25;
    const double arithmetic = multiply_adds / rates.multiply_adds;
    const double traffic =
        (floats_from_memory / rates.floats_from_memory) + (floats_from_cache / rates.floats_from_cache);
    return std::max(arithmetic, traffic) + (kShareNotHidden * std::min(arithmetic, traffic)) +
           (vector_operations / rates.vector_operations) + scalar_operations;
}

Answer as_it_stands(const Node& node, const Cost& cost, std::function<Launches(const Node&)> launches) {
    StandingOffer offer;
    offer.cost = cost;
    offer.operation = &node.operation();
    offer.launch = std::move(launches);
    return offer;
}

Method plain_method(const char* name, const char* operation, Launches (*launches)(const Node&, Tuning)) {
    return {name, operation, [launches](const Node& node, const Request& request) {
                const Cost cost{.scalar_operations = estimate(node.result()->count())};
                return as_it_stands(node, cost, [launches, tuning = request.tuning()](const Node& same) {
                    return launches(same, tuning);
                });
            }};
}

i64 room_to_grow(i64 weight_bytes, const Request& request) {
    constexpr double kDefaultShare = 0.08;  // the rest of a tenth is for code and padding
    constexpr double kNegligible = 1 << 20;
    const auto bytes = static_cast<double>(std::max<i64>(weight_bytes, 1));
    if (request.size_limit != 0) {
        return static_cast<i64>(std::min((request.size_limit - 1) * bytes, 0x1p60));
    }
    // Whoever has narrow weights, or asks for them, wants the small file.
    return request.weights == "f32" ? static_cast<i64>((kDefaultShare * bytes) + kNegligible) : 0;
}

// Consumers go first, so that one may absorb its producer before that has packed anything.
void choose_early_methods(Graph& graph, const Backend& backend, const LayerRequests& requests, i64& room) {
    std::unordered_map<const Node*, Bargain> shares = share_room(graph, backend, requests, room);
    const std::vector<Node*> nodes = graph.nodes();
    for (Node* node : std::views::reverse(nodes)) {
        if (node->is_erased()) {
            continue;
        }
        if (std::unique_ptr<Offer> offer =
                Auction(*node, backend, requests.of(*node), Auction::Bidders::kEarly, shares[node].bytes)
                    .take_winner()) {
            Builder builder(graph, *node);
            offer->pack(builder);
            offer->absorbed = nullptr;
            Graph::set_operation(*node, std::move(offer));
        }
    }
}

void fuse_pairs(Graph& graph) {
    for (Node* node : graph.nodes()) {
        auto* offer = node->is_erased() ? nullptr : dynamic_cast<Offer*>(&node->operation());
        Node* user = offer != nullptr && node->results().size() == 1 ? node->result()->only_user() : nullptr;
        if (user != nullptr && offer->take_on(*node, *user)) {
            Node& pair = graph.insert(user, Graph::take_operation(*node), {user->result()->type()});
            pair.name = node->name;
            replace_node(graph, *user, pair.result());
        }
    }
}

bool has_method(const Node& node, const Backend& backend, const Request& request) {
    return Auction(node, backend, request, Auction::Bidders::kLate).has_offer();
}

Launches launches_of(const Node& node, const Backend& backend, const Request& request) {
    if (const Offer* offer = offer_in(node)) {
        return offer->launches(node);
    }
    const std::unique_ptr<Offer> offer = Auction(node, backend, request, Auction::Bidders::kLate).take_winner();
    if (offer == nullptr) {
        fail<InternalError>("no method for {}", node);
    }
    return offer->launches(node);
}

}  // namespace ingot
