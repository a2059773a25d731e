#pragma once

#include <span>
#include <string>
#include <vector>

namespace tensorloom {
class OpView;
}

namespace tensorloom::ops {

// An activation that an attribute of a recurrent op names.
class NamedActivation {
public:
    // Takes the parameters that it needs from the fronts of the two lists. Throws Error for an unknown name.
    NamedActivation(std::string_view name, std::span<const float>& alphas, std::span<const float>& betas);

    // In place; for float and double.
    template <class T>
    void apply(std::span<T> values) const;

    enum class Kind {
        Relu,
        Tanh,
        Sigmoid,
        Affine,
        LeakyRelu,
        ThresholdedRelu,
        ScaledTanh,
        HardSigmoid,
        Elu,
        Softsign,
        Softplus
    };

    Kind kind() const { return m_kind; }
    std::string_view name() const;
    double alpha() const { return m_alpha; }
    double beta() const { return m_beta; }

private:
    double valueAt(double x) const;

    Kind m_kind;
    double m_alpha;
    double m_beta;
};

// Those of one direction of an RNN, GRU or LSTM.
std::vector<NamedActivation> recurrentActivations(const OpView& op, int64_t direction);
int gateCountOf(const OpView& op);
// Whether it has no others than those that it would have by default.
bool hasUsualActivations(const OpView& op);

} // namespace tensorloom::ops
