#include "engine/compute/cholesky.h"

#include <Eigen/Cholesky>

namespace tensorloom {

// With rows and columns reversed, the inverse of the usual lower factor is the one wanted.
bool factorInverse(std::span<float> matrix, int64_t side) {
    Eigen::Map<Eigen::MatrixXf> whole(matrix.data(), side, side);
    const Eigen::LLT<Eigen::MatrixXf> factors(whole.reverse());
    if (factors.info() != Eigen::Success)
        return false;
    const Eigen::MatrixXf inverse = factors.matrixL().solve(Eigen::MatrixXf::Identity(side, side));
    whole = inverse.reverse().transpose();
    return whole.allFinite();
}

} // namespace tensorloom
