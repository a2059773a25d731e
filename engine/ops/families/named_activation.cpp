#include "engine/ops/families/named_activation.h"

#include "engine/base/diagnostic.h"
#include "engine/compute/vector_math.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

namespace tensorloom::ops {
namespace {

using Kind = NamedActivation::Kind;

struct Entry {
    std::string_view name;
    Kind kind;
    std::optional<float> alpha; // the default, where it has this parameter
    std::optional<float> beta;
};

constexpr auto kEntries = std::to_array<Entry>({{"Relu", Kind::Relu},
                                                {"Tanh", Kind::Tanh},
                                                {"Sigmoid", Kind::Sigmoid},
                                                {"Affine", Kind::Affine, 1.0F, 0.0F},
                                                {"LeakyRelu", Kind::LeakyRelu, 0.01F},
                                                {"ThresholdedRelu", Kind::ThresholdedRelu, 1.0F},
                                                {"ScaledTanh", Kind::ScaledTanh, 1.0F, 1.0F},
                                                {"HardSigmoid", Kind::HardSigmoid, 0.2F, 0.5F},
                                                {"Elu", Kind::Elu, 1.0F},
                                                {"Softsign", Kind::Softsign},
                                                {"Softplus", Kind::Softplus}});

const Entry& entryNamed(std::string_view name) {
    std::vector<std::string> names;
    for (const Entry& entry : kEntries) {
        if (lowerCase(entry.name) == lowerCase(name))
            return entry;
        names.emplace_back(entry.name);
    }
    fail("The activation must be {}, and is \"{}\".", listed(names, "or"), name);
}

float takeParameter(std::span<const float>& given, std::optional<float> fallback) {
    if (!fallback || given.empty())
        return fallback.value_or(0);
    const float first = given.front();
    given = given.subspan(1);
    return first;
}

} // namespace

NamedActivation::NamedActivation(std::string_view name, std::span<const float>& alphas, std::span<const float>& betas) {
    const Entry& entry = entryNamed(name);
    m_kind = entry.kind;
    m_alpha = takeParameter(alphas, entry.alpha);
    m_beta = takeParameter(betas, entry.beta);
}

std::string_view NamedActivation::name() const {
    return std::ranges::find(kEntries, m_kind, &Entry::kind)->name;
}

double NamedActivation::valueAt(double x) const {
    switch (m_kind) {
    case Kind::Affine: return m_alpha * x + m_beta;
    case Kind::LeakyRelu: return x < 0 ? m_alpha * x : x;
    case Kind::ThresholdedRelu: return x > m_alpha ? x : 0;
    case Kind::ScaledTanh: return m_alpha * std::tanh(m_beta * x);
    case Kind::HardSigmoid: return std::clamp(m_alpha * x + m_beta, 0.0, 1.0);
    case Kind::Elu: return x < 0 ? m_alpha * std::expm1(x) : x;
    case Kind::Softsign: return x / (1 + std::abs(x));
    case Kind::Softplus: return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
    default: return x < 0 ? 0 : x;
    }
}

template <class T>
void NamedActivation::apply(std::span<T> values) const {
    if (m_kind == Kind::Tanh || m_kind == Kind::Sigmoid) {
        applyMath<T>(m_kind == Kind::Tanh ? MathFunction::Tanh : MathFunction::Sigmoid, values, values);
        return;
    }
    for (T& value : values)
        value = static_cast<T>(valueAt(value));
}

template void NamedActivation::apply(std::span<float>) const;
template void NamedActivation::apply(std::span<double>) const;

} // namespace tensorloom::ops
