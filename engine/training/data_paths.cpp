#include "engine/training/data_paths.h"

#include "engine/training/attached_data.h"
#include "engine/training/data_set.h"
#include "engine/training/setup_edits.h"

namespace tensorloom {

Snapshot withDataPathsFrom(const Snapshot& model, const std::filesystem::path& from, const std::filesystem::path& to) {
    namespace fs = std::filesystem;
    TrainingSetup setup = trainingSetupOf(*model);
    std::error_code ignored;
    const auto normal = [&](const fs::path& path) { return fs::absolute(path.empty() ? "." : path, ignored); };
    // The targets may as well be a column's name.
    for (std::string* name : {&setup.data.name, &setup.data.targets}) {
        if (name->empty() || isBuiltInData(*name) || isAttached(*model, *name) || !fs::exists(from / *name, ignored))
            continue;
        const fs::path data = normal(from / *name);
        const fs::path relative =
            (fs::proximate(data.parent_path(), normal(to), ignored) / data.filename()).lexically_normal();
        const bool staysPut = fs::path(*name).is_absolute() ? *relative.begin() == ".." && !annotationsOf(*model).lesson
                                                            : fs::equivalent(normal(from), normal(to), ignored);
        if (!staysPut)
            *name = isBuiltInData(relative.string()) ? "./" + relative.string() : relative.string();
    }
    return withTrainingSetup(model, setup);
}

} // namespace tensorloom
