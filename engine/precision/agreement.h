#pragma once

#include "engine/precision/examples.h"

namespace tensorloom {

// How far some values are from those that were wanted, summed over all that is added.
struct Noise {
    static constexpr double kMostDecibels =
        200; // stands for no error at all, and its negative for values that are lost

    double signal = 0;
    double error = 0;
    double gotSquared = 0;
    double product = 0;
    double largest = 0;
    int64_t rows = 0; // of scores
    int64_t sameTops = 0;

    // An infinity or a NaN has to be matched, and then does not count.
    void add(const Array& want, const Array& got);
    double sqnr() const; // 10·log₁₀(Σ want² / Σ (want − got)²)
    double cosine() const;
};

struct Agreement {
    struct Output {
        std::string name;
        Noise noise;
        std::optional<double> sameTop; // the share of rows with the same top class, where it holds scores
    };

    std::vector<Output> outputs;
    int64_t examples = 0;
    std::optional<std::array<double, 2>> accuracy; // of the original and of the other, where classes are known

    const Output& worst() const;
};

// Holds a model's outputs on some examples, to compare those of related models with. Throws Error.
class Judge {
public:
    Judge(Snapshot original, std::vector<ExampleRun> examples, const std::stop_token& stop = {});

    // Outputs go by name or, where that fails, by place.
    Agreement agreementOf(const Snapshot& other, const Backend& backend, const std::stop_token& stop = {}) const;
    const std::vector<ExampleRun>& examples() const { return m_examples; }

private:
    Snapshot m_original;
    std::vector<ExampleRun> m_examples;
    std::vector<size_t> m_compared; // the places of the outputs that hold numbers
    std::vector<std::vector<Array>> m_wanted;
};

// Of weights and constants, as they are stored.
int64_t storedBytesOf(const Model& model);
// The median of a few runs. Throws Error.
double secondsOfARun(const Snapshot& model, const ExampleRun& example, const Backend& backend,
                     const std::stop_token& stop = {});

} // namespace tensorloom
