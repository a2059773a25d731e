#include "engine/onnx/raw_data.h"

#include "engine/onnx/encodings.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <array>
#include <deque>

namespace tensorloom {
namespace {

using google::protobuf::internal::WireFormatLite;

constexpr std::array<int, 3> kPathToRawData{onnx::ModelProto::kGraphFieldNumber,
                                            onnx::GraphProto::kInitializerFieldNumber,
                                            onnx::TensorProto::kRawDataFieldNumber};

std::string varint(uint64_t value) {
    std::array<uint8_t, 10> bytes;
    return {bytes.data(), google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(value, bytes.data())};
}

// Lists the pieces of a model in which each raw datum is exchanged for another.
class Splicer {
public:
    using Choose = std::function<std::string_view(int index, std::string_view raw)>;

    Splicer(std::string_view model, Choose choose) : m_choose(std::move(choose)) { walk(model, 0); }

    std::vector<std::string_view> pieces;

private:
    uint64_t add(std::string_view piece) {
        pieces.push_back(piece);
        return piece.size();
    }

    // Returns the new size of the message.
    uint64_t walk(std::string_view message, size_t depth) {
        if (depth == kPathToRawData.size())
            return add(m_choose(m_index, message));
        if (depth == 2)
            ++m_index;
        google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(message.data()),
                                                     static_cast<int>(message.size()));
        input.SetRecursionLimit(kMessageDepth);
        uint64_t size = 0;
        size_t listed = 0; // the bytes before this are among the pieces
        while (input.CurrentPosition() < std::ssize(message)) {
            const uint32_t tag = input.ReadTag();
            const size_t afterTag = input.CurrentPosition();
            const bool isOnPath =
                tag == WireFormatLite::MakeTag(kPathToRawData[depth], WireFormatLite::WIRETYPE_LENGTH_DELIMITED);
            int length = 0;
            if (!(isOnPath ? input.ReadVarintSizeAsInt(&length) && input.Skip(length)
                           : WireFormatLite::SkipField(&input, tag)))
                fail("A field is damaged, or runs past the end of its message.");
            if (!isOnPath)
                continue;
            size += add(message.substr(listed, afterTag - listed));
            listed = input.CurrentPosition();
            const size_t slot = pieces.size();
            pieces.emplace_back();
            const uint64_t newLength = walk(message.substr(listed - length, length), depth + 1);
            pieces[slot] = m_lengths.emplace_back(varint(newLength));
            size += pieces[slot].size() + newLength;
        }
        return size + add(message.substr(listed));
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
        const Splicer splicer(model, takeLarge);
        for (const std::string_view piece : splicer.pieces)
            hollowed.model += piece;
    };
    return attempt(join) ? std::optional(std::move(hollowed)) : std::nullopt;
}

void withRawData(std::string_view hollow, const std::map<int, std::string_view>& rawData,
                 const std::function<void(std::string_view)>& write) {
    if (rawData.empty())
        return write(hollow);
    const Splicer splicer(hollow, [&](int index, std::string_view raw) {
        const auto found = rawData.find(index);
        return found == rawData.end() ? raw : found->second;
    });
    std::ranges::for_each(splicer.pieces, write);
}

} // namespace tensorloom
