// Straight-line code as functions that compile quickly, however long it is.
#pragma once

#include "support/code_writer.h"

namespace ingot {

struct Statement {
    std::string text;  // may use `run`, and return false
    std::string comment;
};

using Statements = std::vector<Statement>;

class FunctionWriter : public CodeWriter {
public:
    /// Writes `bool NAME(Run& run)`, and returns the name, which is a new one if none is given.
    std::string define(const Statements& statements, std::string name = {});

private:
    std::string new_name() { return fmt::format("step_{}", count_++); }
    std::string in_short_functions(const Statements& statements);
    void write(const std::string& name, const std::string& body);

    int count_ = 0;
};

}  // namespace ingot
