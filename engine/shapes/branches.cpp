#include "engine/shapes/branches.h"

namespace tensorloom {

GraphId takenBranchOf(const Op& op, const Shapes& shapes) {
    const auto* ifTrue = op.attribute<GraphId>("then_branch");
    const auto* ifFalse = op.attribute<GraphId>("else_branch");
    if (!ifTrue || !ifFalse)
        return {};
    const Facts& condition = shapes[op.operand(0)];
    std::optional<int64_t> holds = condition.elements && condition.elements->numerators.size() == 1
                                       ? condition.elements->numerators[0].number()
                                       : std::nullopt;
    if (condition.constant && condition.constant->size() == 1 && condition.type.element == ElementType::Bool)
        holds = orFail(condition.constant->load()).toVector<int64_t>().front();
    return !holds ? GraphId{} : *holds != 0 ? *ifTrue : *ifFalse;
}

} // namespace tensorloom
