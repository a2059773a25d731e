// Ops that make, pick and rearrange elements.

#include "engine/targets/pytorch/op_writer.h"

#include <algorithm>
#include <cmath>

namespace tensorloom::pytorch {
namespace {

int64_t fromStart(int64_t axis, int64_t rank) {
    return axis < 0 ? axis + rank : axis;
}

bool areAllKnown(const Dims& dims) {
    return std::ranges::all_of(dims, &Dim::isKnown);
}

// The result's sizes as arguments; else those that the operand holds when it runs.
std::string resultSizes(OpWriter& w, int operand) {
    const Dims& dims = w.dimsOf(w.op.result(0));
    return dims.empty()        ? "()"
           : areAllKnown(dims) ? w.sizes(dims)
                               : "*" + w.operand(operand, Binding::Atom) + ".tolist()";
}

// Of a run of ops that only change the shape.
TensorId startOfViews(const OpWriter& w, TensorId x) {
    while (const std::optional<Found> view = w.match("v=Reshape|Flatten|Squeeze|Unsqueeze(x, ...)"_pattern, x))
        x = (*view)["x"];
    return w.behind(x);
}

// Where the result has the same axes as `x` but for some of size 1: the subscript that adds those.
std::optional<std::string> asNewAxes(const Dims& from, const Dims& to) {
    std::vector<std::string> parts;
    auto next = from.begin();
    for (const Dim& size : to)
        if (next != from.end() && *next == size && size.isKnown())
            parts.emplace_back(":"), ++next;
        else if (size == 1)
            parts.emplace_back("None");
        else
            return std::nullopt;
    while (!parts.empty() && parts.back() == ":")
        parts.pop_back();
    return next == from.end() ? std::optional(joined(parts)) : std::nullopt;
}

void view(OpWriter& w) {
    const TensorId x = startOfViews(w, w.op.operand(0));
    const Dims& from = w.dimsOf(x);
    Dims to = w.dimsOf(w.op.result(0));
    if (const std::optional<std::string> subscript = asNewAxes(from, to))
        return subscript->empty() ? w.giveSameAs(x) : w.give(text("{}[{}]", w.tensor(x, Binding::Atom), *subscript));
    if (const int64_t kept = std::ssize(to) - 1; kept > 0 && kept < std::ssize(from) &&
                                                 std::equal(to.begin(), to.end() - 1, from.begin()) &&
                                                 areAllKnown({to.begin(), to.end() - 1}))
        return w.give(text("{}.flatten({})", w.tensor(x, Binding::Atom), kept));
    if (!from.empty() && to.size() == from.size() + 1 && areAllKnown(to) &&
        std::equal(from.begin(), from.end() - 1, to.begin()))
        return w.give(text("{}.unflatten(-1, ({}))", w.tensor(x, Binding::Atom), w.sizes({to.end() - 2, to.end()})));
    const auto isInvolved = [](const Dim& size) { return !size.number() && !size.symbolName(); };
    if (std::ranges::count_if(to, isInvolved) == 1)
        *std::ranges::find_if(to, isInvolved) = -1;
    if (areAllKnown(to))
        return w.give(text("{}.reshape({})", w.tensor(x, Binding::Atom), to.empty() ? "()" : w.sizes(to)));
    if (!w.op.is("Reshape") || w.op.integer("allowzero") == 0)
        fail("Its sizes are not known.");
    w.give(text("{}.reshape({}.tolist())", w.subject(), w.operand(1, Binding::Atom)));
}

void transpose(OpWriter& w) {
    Shape order = w.ints("perm", Shape(std::from_range, std::views::iota(int64_t{0}, w.rank()) | std::views::reverse));
    w.give(permuted(w, w.op.operand(0), order));
}

std::string subscript(int64_t axis, const std::string& part) {
    std::string colons;
    for (int64_t before = 0; before < axis; ++before)
        colons += ":, ";
    return "[" + colons + part + "]";
}

void slice(OpWriter& w) {
    constexpr int64_t kFar = INT32_MAX;
    const std::optional<Dims> starts = w.formulasIn(w.op.operand(1));
    const std::optional<Dims> ends = w.formulasIn(w.op.operand(2));
    const Shape axes = w.integers(3);
    const Shape steps = w.integers(4);
    std::vector<std::string> parts(w.rank(), ":");
    Shape flipped;
    for (int64_t index = 0; index < w.dimsOf(w.op.operand(1)).front().number().value_or(0); ++index) {
        const int64_t axis = fromStart(axes.empty() ? index : axes[index], w.rank());
        const int64_t step = steps.empty() ? 1 : steps[index];
        const auto bound = [&](int operand, const std::optional<Dims>& known) {
            return known ? w.size((*known)[index]) : text("{}[{}]", w.operand(operand, Binding::Atom), index);
        };
        if (step < 0) {
            if (step != -1 || w.dimsOf(w.op.result(0))[axis] != w.dimsOf(w.op.operand(0))[axis])
                fail("PyTorch can only reverse a whole axis.");
            flipped.push_back(axis);
            continue;
        }
        const bool isToEnd = ends && (*ends)[index].number().value_or(0) >= kFar;
        parts[axis] = (starts && (*starts)[index] == 0 ? "" : bound(1, starts)) + ":" +
                      (isToEnd ? "" : bound(2, ends)) + (step == 1 ? "" : text(":{}", step));
    }
    while (!parts.empty() && parts.back() == ":")
        parts.pop_back();
    if (parts.empty() && flipped.empty())
        return w.giveSameAs(w.op.operand(0));
    if (parts.size() > 2 && std::ssize(parts) == w.rank() && std::ranges::count(parts, ":") + 1 == w.rank())
        parts = {"...", parts.back()};
    w.give(w.subject() + (parts.empty() ? "" : "[" + joined(parts) + "]") +
           (flipped.empty() ? "" : ".flip(" + listText(flipped) + ")"));
}

void gather(OpWriter& w) {
    const int64_t axis = fromStart(w.op.integer("axis"), w.rank());
    const Stored table = w.constant(w.op.operand(0));
    if (table && axis == 0 && w.rank() == 2 && isFloat(table->type())) {
        const Member embedding{
            .stem = "embedding",
            .type = "nn.Embedding",
            .arguments = {{"entries", std::to_string(table->shape()[0]), true},
                          {"width", std::to_string(table->shape()[1]), true}},
            .state = {{"weight", w.behind(w.op.operand(0)), [table] { return orFail(table->load()); }}}};
        return w.give(text("{}({})", w.layer(embedding, w.op.operand(0)), w.operand(1)));
    }
    w.give(w.subject() + subscript(axis, w.rank(1) == 0 ? w.scalarOrTensor(w.op.operand(1)) : w.operand(1)));
}

void concatenate(OpWriter& w) {
    if (w.op.operands.size() == 1)
        return w.giveSameAs(w.op.operand(0));
    std::vector<std::string> parts;
    for (const TensorId operand : w.op.operands)
        parts.push_back(w.tensor(operand));
    w.give(text("torch.cat([{}], {})", joined(parts), w.op.integer("axis")));
}

void split(OpWriter& w) {
    const int64_t axis = w.op.integer("axis");
    Dims sizes;
    for (const TensorId result : w.op.results)
        sizes.push_back(w.dimsOf(result)[fromStart(axis, w.rank())]);
    if (sizes.size() == 1)
        return w.giveSameAs(w.op.operand(0));
    w.giveTo(w.op.results, std::ranges::count(sizes, sizes.front()) == std::ssize(sizes)
                               ? text("{}.chunk({}, {})", w.subject(), sizes.size(), axis)
                               : text("{}.split([{}], {})", w.subject(), w.sizes(sizes), axis));
}

void expand(OpWriter& w) {
    const Dims& to = w.dimsOf(w.op.result(0));
    if (areAllKnown(to) && to == w.dimsOf(w.op.operand(0)))
        return w.giveSameAs(w.op.operand(0));
    w.give(areAllKnown(to) ? text("{}.expand({})", w.subject(), w.sizes(to))
                           : text("torch.broadcast_tensors({}, torch.empty({}.tolist()))[0]", w.operand(0),
                                  w.operand(1, Binding::Atom)));
}

void fill(OpWriter& w) {
    const Stored* value = w.op.attribute<Stored>("value");
    const double number = value ? orFail((*value)->load()).toVector<double>().front() : 0;
    const ElementType type = w.elementOf(w.op.result(0));
    const std::string rest =
        (type == ElementType::Float32 ? "" : ", dtype=" + dtypeOf(type)) + ", device=" + w.device();
    w.give(number == 0 || number == 1
               ? text("torch.{}({}{})", number == 0 ? "zeros" : "ones", resultSizes(w, 0), rest)
               : text("torch.full([{}], {}{})", w.dimsOf(w.op.result(0)).empty() ? "" : resultSizes(w, 0),
                      numberText(number, type), rest));
}

void count(OpWriter& w) {
    std::vector<std::string> bounds;
    for (const TensorId operand : w.op.operands)
        bounds.push_back(w.scalarOrTensor(operand));
    if (bounds.back() == "1")
        bounds.pop_back();
    if (bounds.size() == 2 && bounds.front() == "0")
        bounds.erase(bounds.begin());
    w.hint = "positions";
    const ElementType type = w.elementOf(w.op.result(0));
    w.give(text("torch.arange({}{}, device={})", joined(bounds),
                type == ElementType::Int64 ? "" : ", dtype=" + dtypeOf(type), w.device()));
}

void pad(OpWriter& w) {
    const std::optional<Dims> pads = w.formulasIn(w.op.operand(1));
    const std::string mode = w.word("mode", "constant");
    if (w.op.operand(3))
        fail("Its axes have to be left out.");
    std::string amounts =
        text("{}.reshape(2, -1).flip(1).T.flatten().tolist()", pads ? "" : w.operand(1, Binding::Atom));
    if (pads) {
        Dims lastFirst;
        for (int64_t axis = w.rank() - 1; axis >= 0; --axis)
            lastFirst.append_range(Dims{(*pads)[axis], (*pads)[axis + w.rank()]});
        const size_t least = mode == "constant" ? 0 : 2 * std::max<int64_t>(1, w.rank() - 2);
        while (lastFirst.size() > least && lastFirst.back() == 0 && lastFirst[lastFirst.size() - 2] == 0)
            lastFirst.resize(lastFirst.size() - 2);
        if (lastFirst.empty())
            return w.giveSameAs(w.op.operand(0));
        amounts = "(" + w.sizes(lastFirst) + ")";
    }
    const std::string how = mode == "reflect" ? ", \"reflect\""
                            : mode == "edge"  ? ", \"replicate\""
                            : mode == "wrap"  ? ", \"circular\""
                            : w.op.operand(2) && w.numberIn(w.op.operand(2)) != 0
                                ? ", value=" + w.scalarOrTensor(w.op.operand(2))
                                : "";
    w.give(text("F.pad({}, {}{})", w.operand(0), amounts, how));
}

void resize(OpWriter& w) {
    const Dims& from = w.dimsOf(w.op.operand(0));
    const Dims& to = w.dimsOf(w.op.result(0));
    const std::string mode = w.word("mode", "nearest");
    const std::string places = w.word("coordinate_transformation_mode", "half_pixel");
    const Stored given = w.constant(w.op.operand(2));
    const std::vector<float> scales = given ? orFail(given->load()).toVector<float>() : std::vector<float>();
    const bool hasScales = scales.size() == from.size();
    const bool isWhole =
        hasScales && std::ranges::all_of(scales, [](float scale) { return scale == std::floor(scale); });
    const bool isCentred = places.ends_with("half_pixel");
    const bool isNearest = mode == "nearest" && (w.word("nearest_mode", "") == "floor"
                                                     ? places == "asymmetric"
                                                     : isCentred && isWhole && w.word("nearest_mode", "") != "ceil");
    const bool isSmooth =
        (mode == "linear" || (mode == "cubic" && w.real("cubic_coeff_a", -0.75F) == -0.75F && from.size() == 4)) &&
        (isCentred || places == "align_corners");
    if (from.size() < 3 || from.size() > 5 || from[0] != to[0] || from[1] != to[1] || w.op.integer("antialias") != 0 ||
        w.op.integer("exclude_outside") != 0 || !(isNearest || isSmooth))
        fail("PyTorch does not interpolate in this way.");
    std::vector<std::string> factors;
    for (const float scale : scales | std::views::drop(2))
        factors.push_back(numberText(scale));
    const bool isEven = hasScales && std::ranges::count(factors, factors.front()) == std::ssize(factors);
    const std::string amount = isEven      ? "scale_factor=" + factors.front()
                               : hasScales ? "scale_factor=(" + joined(factors) + ")"
                                           : "size=[" + w.sizes({to.begin() + 2, to.end()}) + "]";
    constexpr const char* kLinear[] = {"linear", "bilinear", "trilinear"};
    w.give(text("F.interpolate({}, {}{}{})", w.operand(0), amount,
                isNearest ? "" : text(", mode=\"{}\"", mode == "cubic" ? "bicubic" : kLinear[from.size() - 3]),
                places == "align_corners" ? ", align_corners=True" : ""));
}

} // namespace

std::string permuted(OpWriter& writer, TensorId x, const Shape& order) {
    if (const std::optional<Found> inner = writer.match("t=Transpose(x)"_pattern, x))
        if (const Shape* first = writer.model[writer.model[(*inner)["t"]].producer.op].attribute<Shape>("perm"))
            return permuted(writer, (*inner)["x"], order | std::views::transform([&](int64_t axis) {
                                                       return (*first)[axis];
                                                   }) | std::ranges::to<Shape>());
    Shape moved;
    for (const auto [place, axis] : std::views::enumerate(order))
        if (place != axis)
            moved.push_back(place);
    return writer.tensor(x, Binding::Atom) + (moved.empty()       ? ""
                                              : moved.size() == 2 ? ".transpose(" + listText(moved) + ")"
                                                                  : ".permute(" + listText(order) + ")");
}

Rules shapeRules() {
    return {
        {"Identity", [](OpWriter& w) { w.giveSameAs(w.op.operand(0)); }},
        {"Reshape|Flatten|Squeeze|Unsqueeze", view},
        {"Transpose", transpose},
        {"Slice", slice},
        {"Gather", gather},
        {"GatherElements",
         [](OpWriter& w) { w.give(text("{}.gather({}, {})", w.subject(), w.op.integer("axis"), w.operand(1))); }},
        {"GatherND",
         [](OpWriter& w) {
             if (w.op.integer("batch_dims") != 0)
                 fail("PyTorch's indexing has no batch axes.");
             w.give(text("{}[{}.unbind(-1)]", w.subject(), w.operand(1, Binding::Atom)));
         }},
        {"ScatterND",
         [](OpWriter& w) {
             const std::string reduction = w.word("reduction", "none");
             if (reduction != "none" && reduction != "add")
                 fail("PyTorch can only replace or add there.");
             w.give(text("{}.index_put({}.unbind(-1), {}{})", w.subject(), w.operand(1, Binding::Atom), w.operand(2),
                         reduction == "add" ? ", accumulate=True" : ""));
         }},
        {"Concat", concatenate},
        {"Split", split},
        {"Expand", expand},
        {"Tile",
         [](OpWriter& w) {
             w.give(text("{}.repeat({})", w.subject(),
                         w.formulasIn(w.op.operand(1)) ? w.sizes(*w.formulasIn(w.op.operand(1)))
                                                       : w.operand(1, Binding::Atom) + ".tolist()"));
         }},
        {"Shape",
         [](OpWriter& w) {
             w.give(text("torch.tensor({}.shape[{}:{}])", w.subject(), w.op.integer("start"),
                         w.op.integer("end", w.rank())));
         }},
        {"ConstantOfShape", fill},
        {"Range", count},
        {"Trilu",
         [](OpWriter& w) {
             w.give(text("{}.{}({})", w.subject(), w.op.integer("upper", 1) != 0 ? "triu" : "tril",
                         w.op.operand(1) ? w.scalarOrTensor(w.op.operand(1)) : ""));
         }},
        {"Pad", pad},
        {"Resize", resize},
        {"DepthToSpace",
         [](OpWriter& w) {
             if (w.word("mode", "DCR") != "CRD")
                 fail("PyTorch shuffles pixels in the mode CRD.");
             w.give(text("F.pixel_shuffle({}, {})", w.operand(0), w.op.integer("blocksize")));
         }},
    };
}

} // namespace tensorloom::pytorch
