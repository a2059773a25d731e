#include "tests/engine/random_graphs.h"

#include "engine/base/text.h"
#include "tests/support/graphs.h"

#include <algorithm>
#include <random>
#include <set>

namespace tensorloom::test {
namespace {

// Tensor 0 is the input, and tensor k the result of the k-th step.
struct Step {
    std::string type;
    std::vector<int> operands;
};

std::vector<Step> randomSteps(std::mt19937& random, int count, int reach) {
    static const std::vector<Step> kKinds{{"Relu", {0}}, {"Tanh", {0}}, {"Sin", {0}}, {"Add", {0, 0}}, {"Mul", {0, 0}}};
    std::vector<Step> steps;
    for (int made = 0; made < count; ++made) {
        steps.push_back(kKinds[random() % kKinds.size()]);
        for (int& operand : steps.back().operands)
            operand = made - static_cast<int>(random() % std::min(reach, made + 1));
    }
    return steps;
}

std::vector<int> unreadTensors(const std::vector<Step>& steps) {
    std::set<int> read;
    for (const Step& step : steps)
        read.insert(step.operands.begin(), step.operands.end());
    std::vector<int> unread;
    for (int tensor = 1; tensor <= std::ssize(steps); ++tensor)
        if (!read.contains(tensor))
            unread.push_back(tensor);
    return unread;
}

Snapshot writeShuffled(std::mt19937& random, const std::vector<Step>& steps) {
    std::vector<uint64_t> times{0};
    std::vector<std::pair<uint64_t, std::string>> lines;
    for (const Step& step : steps) {
        std::vector<std::string> operands;
        uint64_t ready = 0;
        for (const int operand : step.operands) {
            operands.push_back(text("t{}", operand));
            ready = std::max(ready, times[operand]);
        }
        lines.emplace_back(ready + 1 + random() % 100,
                           text("t{} = {}({})\n", times.size(), step.type, joined(operands)));
        times.push_back(lines.back().first);
    }
    std::ranges::sort(lines);
    std::string body;
    for (const auto& [time, line] : lines)
        body += line;
    std::vector<std::string> outputs;
    for (const int tensor : unreadTensors(steps))
        outputs.push_back(text("float[4] t{}", tensor));
    return parse(text("g (float[4] t0) => ({}) {{ {} }}", joined(outputs), body));
}

} // namespace

Snapshot randomGraph(uint32_t seed, int ops, int reach) {
    std::mt19937 random(seed);
    return writeShuffled(random, randomSteps(random, ops, reach));
}

Snapshot randomTower(uint32_t seed, int size, int count) {
    std::mt19937 random(seed);
    std::vector<Step> block = randomSteps(random, size - 1, 3);
    std::vector<int> ends = unreadTensors(block);
    ends.push_back(0);
    block.push_back({"Mean", ends});

    std::vector<Step> steps;
    for (int copy = 0; copy < count; ++copy) {
        for (Step step : block) {
            for (int& operand : step.operands)
                operand += copy * size;
            steps.push_back(std::move(step));
        }
    }
    return writeShuffled(random, steps);
}

} // namespace tensorloom::test
