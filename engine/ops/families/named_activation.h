#pragma once

#include <span>
#include <string>
#include <vector>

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

private:
    double valueAt(double x) const;

    Kind m_kind;
    double m_alpha;
    double m_beta;
};

} // namespace tensorloom::ops
