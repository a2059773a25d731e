#pragma once

#include "engine/graph/origins.h"
#include "engine/precision/blame.h"
#include "engine/precision/converter.h"

namespace tensorloom {

enum class NumberFormat { Float16, Int8, Int4 };
inline constexpr std::string_view kNumberFormatNames[] = {"float16", "int8", "int4"};
template <>
inline constexpr std::span<const std::string_view> kNamesOf<NumberFormat> = kNumberFormatNames;

void eachField(ExampleSource& source, auto&& field) {
    field("path", source.path);
    field("targets", source.targets);
    field("tokenizer", source.tokenizer);
    field("fit", source.fit);
    field("range", source.range);
    field("bgr", source.isBgr);
    field("arrays", source.arrays);
}

// Those that judge, and that calibration does not see.
std::vector<ExampleRun> heldOutOf(const std::vector<ExampleRun>& examples);

// A model that is calibrated for a smaller format, on three of every four examples. The others judge it. Ops are always
// the original's. All here throws Error.
class Shrinking {
public:
    Shrinking(Snapshot original, NumberFormat format, const std::vector<ExampleRun>& examples,
              const std::stop_token& stop = {});

    // Inputs and outputs keep their names and types.
    Snapshot keeping(std::span<const OpId> kept) const;
    // `kept`, and the fewest layers that it takes for every output to reach that. They are picked by the error that
    // each causes alone, so a smaller choice may exist.
    std::vector<OpId> keptToReach(double leastSqnr, std::vector<OpId> kept, const std::stop_token& stop = {}) const;

    const Snapshot& original() const { return m_original; }
    const Judge& judge() const { return m_judge; }
    // False where there was only one example, which had to serve for both.
    bool isJudgedOnUnseen() const { return m_hasUnseen; }

private:
    Snapshot m_original;
    Snapshot m_prepared;
    Origins m_origins;
    bool m_hasUnseen;
    std::vector<ExampleRun> m_seen;
    Judge m_judge;
    std::unique_ptr<Converter> m_converter;
};

} // namespace tensorloom
