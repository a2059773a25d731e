#include "engine/precision/agreement.h"

#include "engine/graph/queries.h"
#include "engine/runtime/profiling.h"
#include "engine/targets/cpu/cpu_backend.h"

#include <cmath>

namespace tensorloom {
namespace {

Shape topsOf(const Array& scores) {
    Shape tops;
    if (scores.rank() < 2 || scores.shape().back() < 2)
        return tops;
    const Array floats = scores.as(ElementType::Float32);
    for (const auto row : floats.values<float>() | std::views::chunk(scores.shape().back()))
        tops.push_back(std::ranges::max_element(row) - row.begin());
    return tops;
}

int64_t matchesOf(const Shape& first, const Shape& second) {
    return std::ranges::count(std::views::zip_transform(std::equal_to(), first, second), true);
}

} // namespace

void Noise::add(const Array& want, const Array& got) {
    if (want.shape() != got.shape()) {
        error = largest = INFINITY;
        return;
    }
    const Array wanted = want.as(ElementType::Float32);
    const Array given = got.as(ElementType::Float32);
    for (const auto [first, second] : std::views::zip(wanted.values<float>(), given.values<float>())) {
        const double a = first;
        const double b = second;
        if (!std::isfinite(a + b)) {
            if (a != b && !(std::isnan(a) && std::isnan(b)))
                error = largest = INFINITY;
            continue;
        }
        signal += a * a;
        gotSquared += b * b;
        product += a * b;
        error += (a - b) * (a - b);
        largest = std::max(largest, std::abs(a - b));
    }
}

double Noise::sqnr() const {
    return error == 0 ? kMostDecibels : std::clamp(10 * std::log10(signal / error), -kMostDecibels, kMostDecibels);
}

double Noise::cosine() const {
    return error == 0                                        ? 1
           : signal * gotSquared > 0 && std::isfinite(error) ? product / std::sqrt(signal * gotSquared)
                                                             : 0;
}

const Agreement::Output& Agreement::worst() const {
    return *std::ranges::min_element(outputs, {}, [](const Output& output) { return output.noise.sqnr(); });
}

Judge::Judge(Snapshot original, std::vector<ExampleRun> examples, const std::stop_token& stop)
    : m_original(std::move(original)), m_examples(std::move(examples)) {
    Session session(m_original, cpuBackend(), Policy::File);
    for (const ExampleRun& example : m_examples) {
        const RunResult result = orFail(session.run({example.valuesFor(*m_original)}, {.stop = stop}));
        m_compared.clear();
        m_wanted.emplace_back();
        for (const auto [place, tensor] : std::views::enumerate(result.program().wanted)) {
            const Value value = orFail(result.value(tensor));
            if (value.kind() == Value::Kind::Tensor && value.element() != ElementType::String) {
                m_compared.push_back(place);
                m_wanted.back().push_back(value.array());
            }
        }
    }
    if (m_compared.empty())
        fail("The model has no output of numbers to compare.");
}

Agreement Judge::agreementOf(const Snapshot& other, const Backend& backend, const std::stop_token& stop) const {
    Agreement agreement;
    std::vector<TensorId> theirs;
    const std::vector<Declaration>& outputs = other->main().outputs;
    for (const size_t place : m_compared) {
        const std::string& name = (*m_original)[m_original->main().outputs[place].tensor].name;
        const TensorId named = findTensor(*other, other->mainGraph, name);
        const bool isNamed = named && isOutput(*other, named);
        if (!isNamed && outputs.size() != m_original->main().outputs.size())
            fail("The other model has no output '{}'.", name);
        theirs.push_back(isNamed ? named : outputs[place].tensor);
        agreement.outputs.push_back({name});
    }
    Session session(other, backend, Policy::File);
    std::array<int64_t, 2> right{};
    int64_t labelled = 0;
    for (const auto& [example, wanted] : std::views::zip(m_examples, m_wanted)) {
        const RunResult result = orFail(session.run({example.valuesFor(*other)}, {.stop = stop}));
        agreement.examples += example.rows;
        for (auto&& [output, want, tensor] : std::views::zip(agreement.outputs, wanted, theirs)) {
            const Array got = orFail(result.value(tensor)).array();
            output.noise.add(want, got);
            if (!isFloat(want.type()) || (want.rank() != 2 && !lowerCase(output.name).contains("logits")))
                continue;
            const std::array tops{topsOf(want), topsOf(got)};
            output.noise.rows += std::ssize(tops[0]);
            output.noise.sameTops += matchesOf(tops[0], tops[1]);
            if (&output != agreement.outputs.data() || tops[0].size() != example.classes.size())
                continue;
            labelled += std::ssize(example.classes);
            for (const int side : {0, 1})
                right[side] += matchesOf(tops[side], example.classes);
        }
    }
    const auto share = [](int64_t part, int64_t whole) {
        return static_cast<double>(part) / static_cast<double>(whole);
    };
    for (Agreement::Output& output : agreement.outputs)
        if (output.noise.rows > 0)
            output.sameTop = share(output.noise.sameTops, output.noise.rows);
    if (labelled > 0)
        agreement.accuracy = {share(right[0], labelled), share(right[1], labelled)};
    return agreement;
}

int64_t storedBytesOf(const Model& model) {
    int64_t bytes = 0;
    model.tensors.forEach([&](TensorId tensor, const Tensor&) {
        if (const Stored data = constantOf(model, tensor); data && data->type() != ElementType::String)
            bytes += packedBytes(data->type(), data->size());
    });
    return bytes;
}

double secondsOfARun(const Snapshot& model, const ExampleRun& example, const Backend& backend,
                     const std::stop_token& stop) {
    constexpr size_t kMostRuns = 15;
    Session session(model, backend, Policy::File);
    const RunRequest request{example.valuesFor(*model)};
    orFail(session.run(request, {.stop = stop}));
    std::vector<double> seconds;
    while (seconds.size() < kMostRuns && std::ranges::fold_left(seconds, 0.0, std::plus()) < 0.5)
        seconds.push_back(orFail(timeRun(session, request, {.stop = stop})));
    std::ranges::sort(seconds);
    return seconds[seconds.size() / 2];
}

} // namespace tensorloom
