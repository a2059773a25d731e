#include "engine/onnx/raw_data.h"

#include "engine/base/diagnostic.h"

#include <onnx/onnx_pb.h>

#include <array>
#include <deque>

namespace tensorloom {
namespace {

constexpr std::array<uint64_t, 3> kPathToRawData{onnx::ModelProto::kGraphFieldNumber,
                                                 onnx::GraphProto::kInitializerFieldNumber,
                                                 onnx::TensorProto::kRawDataFieldNumber};

std::string_view take(std::string_view& bytes, uint64_t count) {
    if (count > bytes.size())
        fail("A field runs past the end of its message.");
    const std::string_view taken = bytes.substr(0, count);
    bytes.remove_prefix(count);
    return taken;
}

uint64_t takeVarint(std::string_view& bytes) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        const auto byte = static_cast<uint8_t>(take(bytes, 1).front());
        value |= uint64_t{byte & 0x7FU} << shift;
        if (byte < 0x80)
            return value;
    }
    fail("A number does not end.");
}

std::string varint(uint64_t value) {
    std::string bytes;
    for (; value >= 0x80; value >>= 7)
        bytes += static_cast<char>(value | 0x80);
    return bytes + static_cast<char>(value);
}

// Lists the pieces of a model in which each raw datum is exchanged for another.
class Exchange {
public:
    using Choose = std::function<std::string_view(int index, std::string_view raw)>;

    Exchange(std::string_view model, Choose choose) : m_choose(std::move(choose)) { walk(model, 0); }

    std::vector<std::string_view> pieces;

private:
    uint64_t add(std::string_view piece) {
        pieces.push_back(piece);
        return piece.size();
    }

    // Returns the new size of the message.
    uint64_t walk(std::string_view rest, size_t depth) {
        if (depth == kPathToRawData.size())
            return add(m_choose(m_index, rest));
        if (depth == 2)
            ++m_index;
        uint64_t size = 0;
        const char* pending = rest.data();
        while (!rest.empty()) {
            const uint64_t tag = takeVarint(rest);
            const char* afterTag = rest.data();
            const std::optional<std::string_view> contents = takeValue(rest, tag & 7);
            if (!contents || tag >> 3 != kPathToRawData[depth])
                continue;
            size += add({pending, afterTag});
            const size_t slot = pieces.size();
            pieces.emplace_back();
            const uint64_t length = walk(*contents, depth + 1);
            pieces[slot] = m_lengths.emplace_back(varint(length));
            size += pieces[slot].size() + length;
            pending = rest.data();
        }
        return size + add({pending, std::to_address(rest.begin())});
    }

    // The contents of a field that has a length.
    static std::optional<std::string_view> takeValue(std::string_view& rest, uint64_t wireType) {
        switch (wireType) {
        case 0: takeVarint(rest); break;
        case 1: take(rest, 8); break;
        case 2: return take(rest, takeVarint(rest));
        case 3: // a group, which only an unknown field can be
            skipGroup(rest);
            break;
        case 5: take(rest, 4); break;
        default: fail("A field is of no known kind.");
        }
        return std::nullopt;
    }

    static void skipGroup(std::string_view& rest) {
        for (int64_t open = 1; open > 0;) {
            const uint64_t wireType = takeVarint(rest) & 7;
            if (wireType == 3 || wireType == 4)
                open += wireType == 3 ? 1 : -1;
            else
                takeValue(rest, wireType);
        }
    }

    Choose m_choose;
    int m_index = -1;
    std::deque<std::string> m_lengths;
};

} // namespace

std::optional<Hollowed> withoutRawData(std::string_view model) {
    constexpr size_t kSmallestTaken = 1024;
    Hollowed hollowed;
    const auto takeLarge = [&](int index, std::string_view raw) {
        hollowed.rawData.erase(index); // of a field that occurs twice, the last counts
        if (raw.size() < kSmallestTaken)
            return raw;
        hollowed.rawData[index] = raw;
        return std::string_view();
    };
    const auto join = [&] {
        const Exchange exchange(model, takeLarge);
        for (const std::string_view piece : exchange.pieces)
            hollowed.model += piece;
    };
    return attempt(join) ? std::optional(std::move(hollowed)) : std::nullopt;
}

void withRawData(std::string_view hollow, const std::map<int, std::string_view>& rawData,
                 const std::function<void(std::string_view)>& write) {
    if (rawData.empty())
        return write(hollow);
    const Exchange exchange(hollow, [&](int index, std::string_view raw) {
        const auto found = rawData.find(index);
        return found == rawData.end() ? raw : found->second;
    });
    std::ranges::for_each(exchange.pieces, write);
}

} // namespace tensorloom
