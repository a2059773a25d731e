#include "engine/targets/pytorch/program.h"

namespace tensorloom::pytorch {
namespace {

constexpr char kValueStart = '\1';
constexpr char kMemberStart = '\2';
constexpr char kMarkEnd = '\3';

constexpr std::string_view kTakenNames =
    " False None True and as assert async await break class continue def del elif else except finally for from global "
    "if import in is lambda nonlocal not or pass raise return try while with yield self super range min max int float "
    "bool block device torch nn F Model Path load prepare rotate json forward training train eval to type half double "
    "cpu cuda xpu ipu mtia apply compile parameters buffers modules children state_dict zero_grad bfloat16 ";

} // namespace

std::string markOf(TensorId value, Binding least) {
    return text("{}{}{}{}", kValueStart, std::to_underlying(least), value.index, kMarkEnd);
}

std::string markOfMember(size_t member) {
    return text("{}0{}{}", kMemberStart, member, kMarkEnd);
}

std::string withMarks(std::string_view code, const std::function<std::string(TensorId, Binding)>& value,
                      const std::function<std::string(size_t)>& member) {
    std::string filled;
    for (size_t at = 0; at < code.size(); ++at) {
        if (code[at] != kValueStart && code[at] != kMemberStart) {
            filled += code[at];
            continue;
        }
        const size_t end = code.find(kMarkEnd, at);
        const uint32_t number = numberFrom<uint32_t>(code.substr(at + 2, end - at - 2)).value_or(0);
        filled += code[at] == kValueStart ? value({number}, static_cast<Binding>(code[at + 1])) : member(number);
        at = end;
    }
    return filled;
}

std::vector<TensorId> valuesIn(std::string_view code) {
    std::vector<TensorId> values;
    withMarks(code, [&](TensorId value, Binding) { return values.push_back(value), ""; }, markOfMember);
    return values;
}

std::vector<size_t> membersIn(std::string_view code) {
    std::vector<size_t> members;
    withMarks(code, markOf, [&](size_t member) { return members.push_back(member), ""; });
    return members;
}

std::string identifierFor(std::string_view wanted, std::string_view fallback) {
    constexpr size_t kLongest = 32;
    std::string name;
    for (const char letter : wanted.substr(0, kLongest)) {
        const bool isLetter = (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
        if (isLetter || (letter >= '0' && letter <= '9' && !name.empty()))
            name += letter;
        else if (!name.empty() && !name.ends_with('_'))
            name += '_';
    }
    if (name.ends_with('_'))
        name.pop_back();
    const bool isTaken =
        kTakenNames.contains(" " + name + " ") || name.starts_with("register_") || name.starts_with("named_");
    return name.empty() ? std::string(fallback) : isTaken ? name + "_" : name;
}

} // namespace tensorloom::pytorch
