#pragma once

// The user's own examples, for calibrating a model and for comparing two.

#include "engine/graph/fields.h"
#include "engine/media/pictures.h"
#include "engine/runtime/backend.h"

namespace tensorloom {

inline constexpr std::string_view kFitNames[] = {"crop", "crop-with-margin", "stretch"};
inline constexpr std::string_view kRangeNames[] = {"imagenet", "0-to-1", "-1-to-1", "0-to-255"};
template <>
inline constexpr std::span<const std::string_view> kNamesOf<PictureOptions::Fit> = kFitNames;
template <>
inline constexpr std::span<const std::string_view> kNamesOf<PictureOptions::Range> = kRangeNames;

struct ExampleSource {
    // A folder of ONNX's test data sets, or of pictures; a .txt file with a text on each line; arrays in a .npy or .npz
    // file; or whatever training reads.
    std::string path;
    std::string targets;   // as for training
    std::string tokenizer; // by default, the one beside the text
    std::optional<PictureOptions::Fit> fit;
    std::optional<PictureOptions::Range> range;
    bool isBgr = false;
    std::map<std::string, Stored> arrays; // by input, in place of a file

    bool operator==(const ExampleSource&) const = default;
};

// What one run is given.
struct ExampleRun {
    std::vector<std::pair<std::string, Value>> inputs;
    std::vector<int64_t> classes; // one for each row, where they are known
    int64_t rows = 1;

    // Inputs go by name or, where that fails, by place. Floats take the input's own type. Throws Error.
    Values valuesFor(const Model& model) const;
};

// At most 128 runs' worth, spread evenly over the source. The message of a failure names the file.
Result<std::vector<ExampleRun>> readExamples(const Model& model, const ExampleSource& source,
                                             const std::stop_token& stop = {});
// Two, with seeded random inputs. Throws Error.
std::vector<ExampleRun> randomExamples(const Model& model, const Bindings& sizes = {});

} // namespace tensorloom
