#include "engine/edits/attribute_choices.h"

namespace tensorloom {
namespace {

constexpr std::string_view kFlags[] = {
    "allowzero",       "align_corners",   "antialias", "ceil_mode", "count_include_pad",   "detect_negative",
    "detect_positive", "exclude_outside", "exclusive", "fmod",      "input_forget",        "interleaved",
    "inverse",         "is_causal",       "keepdims",  "largest",   "linear_before_reset", "noop_with_empty_axes",
    "onesided",        "periodic",        "reverse",   "saturate",  "select_last_index",   "sorted",
    "training_mode",   "transA",          "transB",    "upper"};

constexpr std::string_view kElementTypes[] = {"to", "dtype", "output_datatype", "stash_type"};

struct Modes {
    std::string_view attribute;
    std::string_view type; // any where empty; the first that fits counts
    std::string_view names;
};

constexpr Modes kModes[] = {
    {"auto_pad", "", "NOTSET SAME_UPPER SAME_LOWER VALID"},
    {"approximate", "Gelu", "none tanh"},
    {"direction", "BitShift", "LEFT RIGHT"},
    {"direction", "", "forward reverse bidirectional"},
    {"mode", "Pad", "constant reflect edge wrap"},
    {"mode", "Resize", "nearest linear cubic"},
    {"mode", "DepthToSpace", "DCR CRD"},
    {"mode", "RoiAlign", "avg max"},
    {"nearest_mode", "Resize", "round_prefer_floor round_prefer_ceil floor ceil"},
    {"keep_aspect_ratio_policy", "Resize", "stretch not_larger not_smaller"},
    {"coordinate_transformation_mode", "Resize",
     "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric tf_crop_and_resize"},
    {"coordinate_transformation_mode", "RoiAlign", "half_pixel output_half_pixel"},
    {"padding_mode", "GridSample", "zeros border reflection"},
    {"reduction", "ScatterElements", "none add mul max min"},
    {"reduction", "ScatterND", "none add mul max min"},
    {"reduction", "", "none sum mean"},
};

} // namespace

std::vector<AttributeChoice> choicesFor(const Op& op, const AttributeSchema& attribute) {
    std::vector<AttributeChoice> choices;
    if (!op.isStandard())
        return choices;
    if (attribute.kind == AttributeKind::Int && std::ranges::contains(kFlags, attribute.name))
        return {{"no", "0"}, {"yes", "1"}};
    if (attribute.kind == AttributeKind::Int && std::ranges::contains(kElementTypes, attribute.name))
        for (const ElementType type : allElementTypes())
            choices.push_back({std::string(nameOf(type)), std::to_string(std::to_underlying(type))});
    const Modes* modes = std::ranges::find_if(kModes, [&](const Modes& each) {
        return each.attribute == attribute.name && (each.type.empty() || each.type == op.type);
    });
    if (attribute.kind == AttributeKind::String && modes != std::end(kModes))
        for (const std::string& name : splitAt(modes->names, ' '))
            choices.push_back({name, name});
    return choices;
}

} // namespace tensorloom
