// scikit-learn's linear models and preprocessing, in the domain ai.onnx.ml.

#include "engine/ops/families/linear.h"
#include "engine/ops/families/rearranging.h"
#include "engine/ops/families/scores.h"

namespace tensorloom::ops {
namespace {

void requireCoefficients(const ShapeContext& op, int64_t scores) {
    const int64_t count = std::ssize(op.numbers("coefficients"));
    if (count % scores != 0 || !op.unify(op.dims(0).back(), count / scores))
        fail("coefficients needs a number for each feature of {} and each of its {}, and has {}.", op.describe(0),
             counted(scores, "score"), count);
    if (const int64_t intercepts = std::ssize(op.numbers("intercepts")); intercepts != 0 && intercepts != scores)
        fail("intercepts needs a number for each of its {}, and has {}.", counted(scores, "score"), intercepts);
}

// Rows × `count`.
Array linearScores(KernelContext& op, int64_t count) {
    const Array weights = Array::of({count, op.shape(0).back()}, op.numbers("coefficients")).as(ElementType::Float64);
    Array scores = matrixProduct(op.operand(0).as(ElementType::Float64), transposed(weights, Shape{1, 0}),
                                 {op.resultShape(0)[0], count});
    const std::vector<float> intercepts = op.numbers("intercepts");
    for (int64_t i = 0; i < scores.size() && !intercepts.empty(); ++i)
        scores.writable<double>()[i] += intercepts[i % count];
    return scores;
}

Dim linearCost(const ShapeContext& op) {
    return rowCount(op) * std::ssize(op.numbers("coefficients"));
}

void inferLinearRegressor(ShapeContext& op) {
    postTransformOf(op);
    op.setDims(0, {rowCount(op), op.integerAtLeast("targets", 1)});
    requireCoefficients(op, op.integer("targets"));
}

void evaluateLinearRegressor(KernelContext& op) {
    const int64_t targets = op.integer("targets");
    const PostTransform transform = postTransformOf(op);
    Array scores = linearScores(op, targets);
    for (int64_t first = 0; first < scores.size(); first += targets)
        applyPostTransform(transform, scores.writable<double>().subspan(first, targets));
    op.setResult(0, scores);
}

// Two classes may share one score, which speaks for the second and against the first.
int64_t scoreCount(const OpView& op) {
    const int64_t classes = classLabels(op).size();
    return classes == 2 && op.numbers("intercepts").size() == 1 ? 1 : classes;
}

void inferLinearClassifier(ShapeContext& op) {
    inferClassifier(op);
    requireCoefficients(op, scoreCount(op));
}

void evaluateLinearClassifier(KernelContext& op) {
    const Array scores = linearScores(op, scoreCount(op));
    const std::span<const double> own = scores.values<double>();
    const std::span<double> all = op.out<double>(1);
    for (size_t i = 0; i < all.size(); ++i)
        all[i] = own.size() == all.size() ? own[i] : i % 2 == 0 ? -own[i / 2] : own[i / 2];
    finishClassifier(op);
}

void requireOnePerFeature(const ShapeContext& op, std::string_view name, int64_t count) {
    op.requireRankAtLeast(0, 1);
    if (count != 1 && (count == 0 || !op.unify(op.dims(0).back(), count)))
        fail("{} needs one number, or one for each feature of {}, and has {}.", name, op.describe(0), count);
}

void inferScaler(ShapeContext& op) {
    for (const std::string_view name : {"offset", "scale"})
        if (op.hasAttribute(name))
            requireOnePerFeature(op, name, std::ssize(op.numbers(name)));
    sameDims(op);
}

void evaluateScaler(KernelContext& op) {
    const auto offsets = op.attribute<std::vector<float>>("offset", {0});
    const auto scales = op.attribute<std::vector<float>>("scale", {1});
    const std::span<const double> x = op.in<double>(0);
    const std::span<double> y = op.out<double>(0);
    for (size_t i = 0; i < x.size(); ++i)
        y[i] = (x[i] - offsets[i % offsets.size()]) * scales[i % scales.size()];
}

void inferNormalizer(ShapeContext& op) {
    op.choice("norm", {"MAX", "L1", "L2"});
    op.requireRank(0, 1, 2);
    sameDims(op);
}

void evaluateNormalizer(KernelContext& op) {
    const std::string kind = op.string("norm");
    const int64_t length = op.shape(0).back();
    for (int64_t first = 0; first < op.operand(0).size(); first += length) {
        const std::span<const double> row = op.in<double>(0).subspan(first, length);
        const double norm =
            kind == "MAX"  ? std::ranges::max(row)
            : kind == "L1" ? std::ranges::fold_left(row, 0.0, [](double sum, double x) { return sum + std::abs(x); })
                           : std::ranges::fold_left(row, 0.0, [](double sum, double x) { return std::hypot(sum, x); });
        std::ranges::transform(row, op.out<double>(0).begin() + first,
                               [&](double x) { return norm == 0 ? x : x / norm; });
    }
}

void inferZipMap(ShapeContext& op) {
    const Array labels = classLabels(op);
    op.result(0).type = {
        .element = ElementType::Float32, .kind = ValueType::Kind::SequenceOfMaps, .key = labels.type()};
    op.requireRank(0, 1, 2);
    if (!op.unify(op.dims(0).back(), labels.size()))
        fail("{} needs a column for each of the {}.", op.describe(0), counted(labels.size(), "label"));
}

void evaluateZipMap(KernelContext& op) {
    const Array labels = classLabels(op);
    const Array scores = op.operand(0).copy();
    std::vector<Value> maps;
    for (int64_t first = 0; first < scores.size(); first += labels.size())
        maps.push_back(Value::map(labels, scores.part(first, labels.shape())));
    op.setResult(0, Value::sequence(ElementType::Float32, std::move(maps)));
}

void inferArrayFeatureExtractor(ShapeContext& op) {
    op.requireRankAtLeast(0, 1);
    op.setDims(0, concat(op.rank(0) == 1 ? Dims{1} : slice(op.dims(0), 0, op.rank(0) - 1), {product(op.dims(1))}));
}

void evaluateArrayFeatureExtractor(KernelContext& op) {
    Shape columns = op.operand(1).toVector<int64_t>();
    for (int64_t& column : columns)
        column = checkedIndex(column, op.shape(0).back());
    op.setResult(0, take(op.operand(0), op.rank(0) - 1, columns).reshaped(op.resultShape(0)));
}

void evaluateBinarizer(KernelContext& op) {
    std::ranges::transform(op.in<double>(0), op.out<double>(0).begin(),
                           [threshold = op.number("threshold")](double x) { return x > threshold ? 1 : 0; });
}

void inferImputer(ShapeContext& op) {
    if (!op.type(0).isKnown() || isFloat(op.element(0)))
        requireOnePerFeature(op, "imputed_value_floats",
                             op.type(0).isKnown() ? std::ssize(op.numbers("imputed_value_floats")) : 1);
    else
        requireOnePerFeature(op, "imputed_value_int64s", std::ssize(op.integers("imputed_value_int64s")));
    sameDims(op);
}

template <class T>
void impute(KernelContext& op, T missing, const std::vector<T>& imputed) {
    const std::span<const T> x = op.in<T>(0);
    const std::span<T> y = op.out<T>(0);
    for (size_t i = 0; i < x.size(); ++i)
        y[i] = x[i] == missing || (std::isnan(missing) && std::isnan(x[i])) ? imputed[i % imputed.size()] : x[i];
}

void evaluateImputer(KernelContext& op) {
    if (isFloat(op.element(0)))
        impute<double>(op, op.number("replaced_value_float"),
                       Array::list(op.numbers("imputed_value_floats")).toVector<double>());
    else
        impute<int64_t>(op, op.integer("replaced_value_int64"), op.integers("imputed_value_int64s"));
}

// The list in whichever attribute with this stem is given, such as keys_strings or keys_tensor.
Array listNamed(const OpView& op, const std::string& stem) {
    std::vector<Array> given;
    if (const Stored tensor = op.tensor(stem + "_tensor"))
        given.push_back(orFail(tensor->load()).reshaped({tensor->size()}));
    if (op.hasAttribute(stem + "_strings"))
        given.push_back(Array::list(op.strings(stem + "_strings")));
    if (op.hasAttribute(stem + "_int64s"))
        given.push_back(Array::list(op.integers(stem + "_int64s")));
    if (op.hasAttribute(stem + "_floats"))
        given.push_back(Array::list(op.numbers(stem + "_floats")));
    if (given.size() != 1)
        fail("It needs exactly one of the attributes whose names start with {}_, and has {}.", stem, given.size());
    return given.front();
}

// Where each element of `wanted` is among `keys`, or -1. Comparing them as text serves all types, and NaN too.
Shape positionsAmong(const Array& keys, const Array& wanted) {
    const auto spelled = [](const Array& array) {
        std::vector<std::string> texts = array.toVector<std::string>();
        if (isFloat(array.type()))
            for (const auto& [index, value] : std::views::enumerate(array.toVector<double>()))
                texts[index] = value == 0 ? "0" : std::isnan(value) ? "NaN" : text("{}", value);
        return texts;
    };
    std::unordered_map<std::string, int64_t> positionOf;
    for (const auto& [position, key] : std::views::enumerate(spelled(keys)))
        positionOf[key] = position;
    Shape positions;
    for (const std::string& key : spelled(wanted.as(keys.type())))
        positions.push_back(positionOf.contains(key) ? positionOf[key] : -1);
    return positions;
}

struct Encoding {
    Array keys;
    Array values;
    Array fallback;

    Encoding(const OpView& op, ElementType input) {
        if (op.version() == 1) {
            keys = Array::list(op.strings("classes_strings"));
            values = Array::list(countingUpTo(keys.size()));
            if (input != ElementType::String)
                std::swap(keys, values);
        } else {
            keys = listNamed(op, "keys");
            values = listNamed(op, "values");
        }
        const Stored tensor = op.tensor("default_tensor");
        fallback = tensor                                 ? orFail(tensor->load())
                   : values.type() == ElementType::String ? Array::scalar(op.string("default_string"))
                   : isFloat(values.type()) ? Array::scalar(op.number("default_float")).as(values.type())
                                            : Array::scalar(op.integer("default_int64")).as(values.type());
        if (keys.size() != values.size())
            fail("It has {} but {}.", counted(keys.size(), "key"), counted(values.size(), "value"));
        if (keys.type() != input)
            fail("Its keys are {}, and X is {}.", nameOf(keys.type()), nameOf(input));
        if (fallback.size() != 1 || fallback.type() != values.type())
            fail("default_tensor must be one {}, as the values are.", nameOf(values.type()));
    }
};

void inferLabelEncoder(ShapeContext& op) {
    if (op.type(0).isKnown())
        op.setElement(0, Encoding(op, op.element(0)).values.type());
    sameDims(op);
}

void evaluateLabelEncoder(KernelContext& op) {
    const auto [keys, values, fallback] = Encoding(op, op.element(0));
    op.setResult(0, take(values, 0, positionsAmong(keys, op.operand(0)), fallback).reshaped(op.shape(0)));
}

void inferOneHotEncoder(ShapeContext& op) {
    const Array categories = listNamed(op, "cats");
    if (op.type(0).isKnown() && (op.element(0) == ElementType::String) != (categories.type() == ElementType::String))
        fail("Its categories are {}, and X is {}.", nameOf(categories.type()), nameOf(op.element(0)));
    op.setDims(0, concat(op.dims(0), {categories.size()}));
}

void evaluateOneHotEncoder(KernelContext& op) {
    const Array categories = listNamed(op, "cats");
    const std::span<float> y = op.out<float>(0);
    std::ranges::fill(y, 0);
    for (const auto& [row, column] : std::views::enumerate(positionsAmong(categories, op.operand(0)))) {
        if (column >= 0)
            y[row * categories.size() + column] = 1;
        else if (!op.flag("zeros"))
            fail("{} is none of its categories.", op.operand(0).elementText(row));
    }
}

OpDef mlOp(std::string_view name, std::string_view summary, void (*infer)(ShapeContext&),
           void (*evaluate)(KernelContext&), Dim (*multiplyAdds)(const ShapeContext&) = nullptr) {
    return {.name = name,
            .family = OpFamily::ClassicalMl,
            .summary = summary,
            .infer = infer,
            .evaluate = evaluate,
            .multiplyAdds = multiplyAdds,
            .domain = kMlDomain};
}

} // namespace

std::vector<OpDef> classicalMlOps() {
    return {
        mlOp("LinearRegressor", "Predicts numbers as weighted sums of features.", inferLinearRegressor,
             evaluateLinearRegressor, linearCost),
        mlOp("LinearClassifier", "Picks the class whose weighted sum of features is largest.", inferLinearClassifier,
             evaluateLinearClassifier, linearCost),
        mlOp("Scaler", "Shifts and scales each feature.", inferScaler, evaluateScaler),
        mlOp("Normalizer", "Divides each row by its maximum, sum or length.", inferNormalizer, evaluateNormalizer),
        mlOp("ZipMap", "Pairs each row's scores with the class labels.", inferZipMap, evaluateZipMap),
        mlOp("ArrayFeatureExtractor", "Picks columns.", inferArrayFeatureExtractor, evaluateArrayFeatureExtractor),
        mlOp("Binarizer", "Gives 1 for values above a threshold, and 0 for the others.", sameDims, evaluateBinarizer),
        mlOp("Imputer", "Fills in missing values.", inferImputer, evaluateImputer),
        mlOp("LabelEncoder", "Looks each value up in a table.", inferLabelEncoder, evaluateLabelEncoder),
        mlOp("OneHotEncoder", "Turns each category into a row with a single 1.", inferOneHotEncoder,
             evaluateOneHotEncoder),
    };
}

} // namespace tensorloom::ops
