#pragma once

// Python before its names are chosen. Its text has marks where values and members are to be named.

#include "engine/layers/layer_tree.h"

#include <functional>

namespace tensorloom::pytorch {

// How tightly an expression binds.
enum class Binding : char { Any = '0', Comparison, Or, And, Sum, Product, Sign, Atom };

// The place of a value, in which an expression that binds less tightly needs parentheses.
std::string markOf(TensorId value, Binding least = Binding::Any);
std::string markOfMember(size_t member);
// Replaces each mark.
std::string withMarks(std::string_view code, const std::function<std::string(TensorId, Binding)>& value,
                      const std::function<std::string(size_t)>& member);
std::vector<TensorId> valuesIn(std::string_view code);
std::vector<size_t> membersIn(std::string_view code);

// An ASCII name that Python, PyTorch and the written code do not have for themselves. `fallback` where nothing is left.
std::string identifierFor(std::string_view wanted, std::string_view fallback);

// The symbol that stands for the device that the inputs are on.
inline const std::string kDevice = "device";

struct Statement {
    OpId op;
    std::vector<TensorId> results;
    std::string code;
    Binding binding = Binding::Atom;
    std::set<std::string> symbols; // that the code reads
    std::string hint;              // for the name of its result
    std::string targets;           // what is assigned to, where that is more than its results between commas
    bool isLoop = false;           // over its one member, a list; the first value that it reads is carried
};

struct Block;

// What a module holds: one of PyTorch's layers, a parameter, a buffer, a block, or a list of blocks.
struct Member {
    enum class Kind { Layer, Parameter, Buffer, Block, List };

    struct Argument {
        std::string name;
        std::string value;
        bool isPositional = false;
    };

    struct State {
        std::string name; // within the layer: "weight"
        TensorId source;
        std::function<Array()> elements;
    };

    Kind kind = Kind::Layer;
    std::string stem; // of its name
    std::string type; // "nn.Conv2d"
    std::vector<Argument> arguments;
    std::vector<State> state;
    std::vector<std::shared_ptr<Block>> blocks;
};

// One instance of a class, or the whole model.
struct Block {
    std::string title;
    std::vector<Statement> lines;
    std::vector<TensorId> inputs;
    std::vector<TensorId> outputs;
    std::vector<std::string> givenSymbols;                     // those that its inputs do not tell
    std::map<std::string, std::pair<size_t, size_t>> measured; // the others: their input and axis
    std::string form; // equal for blocks that differ only in their layers' arguments
};

struct Program {
    const Model& model;
    const Shapes& shapes;
    const LayerTree& tree;
    std::set<TensorId> learned; // parameters, and what has been computed from them
    std::vector<Statement> statements;
    std::vector<Member> members;
    std::vector<TensorId> outputs;
    std::map<std::string, std::string> symbolNames; // in Python, by their own
    std::map<OpId, std::string> refusals;           // of the needed ops that have no translation
};

// Fills in the statements that the outputs need, in the order of the tree.
void translate(Program& program);

// Gathers them into classes, by the layers. Throws Error.
Block gatherBlocks(Program& program);

// The source of the classes, and what belongs in their state.
struct Listing {
    std::string classes;
    std::vector<std::pair<std::string, Member::State>> state; // by its key
};
Listing listingOf(const Program& program, const Block& whole);

} // namespace tensorloom::pytorch
