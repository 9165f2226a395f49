#include "chat/template.h"

#include "chat/generator.h"
#include "chat/parser.h"
#include "chat/rendering.h"
#include "support/error.h"
#include "support/text.h"

namespace ingot::chat {
namespace {

constexpr i64 kLongestTemplate = 1 << 20;

/// Templates have long branches for tools, which no message here reaches. So only a run tells what must be supported.
void try_plain_conversation(const Bytes& program) {
    const Message question{.role = "user", .content = "Hello"};
    Rendering rendering = render(program, {question}, 0);
    if (rendering.outcome == host::ChatOutcome::kRejected) {
        rendering = render(program, {{.role = "system", .content = "Be brief."}, question}, 0);
    }
    if (rendering.outcome == host::ChatOutcome::kUnsupported || rendering.outcome == host::ChatOutcome::kPastLimit) {
        fail("{}; change the template to what docs/reference/chat-templates.md lists", inert(rendering.text));
    }
}

}  // namespace

Bytes compile_template(std::string_view source, const SpecialTokens& tokens) {
    if (length(source) > kLongestTemplate) {
        fail("the chat template has {} bytes, but the limit is {}", source.size(), kLongestTemplate);
    }
    Bytes program = generate(parse(source), tokens);
    try_plain_conversation(program);
    return program;
}

}  // namespace ingot::chat
