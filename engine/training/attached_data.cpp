#include "engine/training/attached_data.h"

#include "engine/base/platform.h"
#include "engine/base/process.h"
#include "engine/graph/lesson.h"
#include "engine/graph/model_edit.h"
#include "engine/onnx/attachments.h"
#include "engine/training/setup_edits.h"

namespace tensorloom {
namespace {

const std::string kAttachedFolder = "attached/";
constexpr int64_t kMostAttachedBytes = 256 << 20;

// Each file in or at `path`, by its name from `path`'s own on.
void gatherFiles(const std::filesystem::path& path, std::map<std::string, std::filesystem::path>& files) {
    std::error_code error;
    if (!std::filesystem::is_directory(path, error))
        files[kAttachedFolder + path.filename().string()] = path;
    using Walk = std::filesystem::recursive_directory_iterator;
    for (Walk entry(path, error); !error && entry != Walk(); entry.increment(error))
        if (entry->path().filename().string().starts_with('.'))
            entry.disable_recursion_pending();
        else if (entry->is_regular_file(error) &&
                 (entry.depth() > 0 || entry->path().filename().string().contains("ubyte")))
            files[kAttachedFolder + entry->path().lexically_relative(path.parent_path()).string()] = entry->path();
}

} // namespace

bool isAttached(const Model& model, const std::string& name) {
    const std::map<std::string, Stored>& files = annotationsOf(model).files;
    const auto inside = files.lower_bound(name + '/');
    return files.contains(name) || (inside != files.end() && inside->first.starts_with(name + '/'));
}

// The readers work on files, and look for labels beside them.
Result<DataSet> loadAttachedData(const DataSource& source, const DataOptions& options) {
    return attempt([&] {
        const TemporaryFolder folder;
        for (const auto& [name, bytes] : annotationsOf(*options.model).files) {
            const std::filesystem::path path = std::filesystem::path(name).lexically_normal();
            if (!path.string().starts_with(kAttachedFolder))
                continue;
            std::error_code ignored;
            std::filesystem::create_directories((folder.path() / path).parent_path(), ignored);
            orFail(writeFile(folder.path() / path, bytesIn(bytes)));
        }
        Model bare = *options.model;
        annotate(bare, [](ModelAnnotations& notes) { notes.files.clear(); });
        DataOptions unpacked = options;
        unpacked.folder = folder.path();
        unpacked.model = &bare;
        Result<DataSet> data = loadData(source, unpacked);
        if (!data)
            data.error().subject = source.name;
        return orFail(std::move(data));
    });
}

Result<Snapshot> withDataAttached(const Snapshot& model, const std::filesystem::path& folder) {
    TrainingSetup setup = trainingSetupOf(*model);
    std::error_code ignored;
    if (!annotationsOf(*model).lesson || setup.data.name.empty() || isBuiltInData(setup.data.name) ||
        isAttached(*model, setup.data.name) || !std::filesystem::exists(folder / setup.data.name, ignored))
        return model;
    return attempt([&] {
        while (setup.data.name.size() > 1 && setup.data.name.ends_with('/'))
            setup.data.name.pop_back();
        std::map<std::string, std::filesystem::path> paths;
        for (const std::filesystem::path& path : filesOf(setup.data, folder))
            gatherFiles(path, paths);
        int64_t size = 0;
        for (const std::filesystem::path& path : paths | std::views::values)
            size += FileStamp::of(path).size;
        if (size > kMostAttachedBytes)
            fail("The data has {}, and a lesson holds at most {}. Hand it out beside the lesson.", bytesText(size),
                 bytesText(kMostAttachedBytes));
        for (std::string* name : {&setup.data.name, &setup.data.targets})
            if (!name->empty() && std::filesystem::exists(folder / *name, ignored))
                *name = kAttachedFolder + std::filesystem::path(*name).filename().string();
        ModelEdit edit(withTrainingSetup(model, setup));
        annotate(edit.changeModel(), [&](ModelAnnotations& notes) {
            std::erase_if(notes.files, [](const auto& entry) { return entry.first.starts_with(kAttachedFolder); });
            for (const auto& [name, path] : paths)
                notes.files[name] = storeBytes(orFail(MappedFile::open(path))->bytes());
        });
        return edit.finish();
    });
}

} // namespace tensorloom
