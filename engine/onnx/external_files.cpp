#include "engine/onnx/proto.h"

namespace tensorloom {
namespace {

namespace fs = std::filesystem;

bool liesIn(const fs::path& path, const fs::path& folder) {
    return std::ranges::mismatch(folder, path).in1 == folder.end();
}

} // namespace

ExternalFiles::ExternalFiles(const fs::path& model) {
    std::error_code ignored;
    m_folders.push_back(fs::canonical(fs::absolute(model, ignored).parent_path(), ignored));
    // Download caches keep a folder of links into a folder of contents.
    m_folders.push_back(fs::canonical(model, ignored).parent_path());
    std::erase(m_folders, fs::path{});
}

const Result<std::shared_ptr<const MappedFile>>& ExternalFiles::open(const std::string& location) {
    const auto found = m_files.find(location);
    return found != m_files.end() ? found->second : m_files.emplace(location, openChecked(location)).first->second;
}

Result<std::shared_ptr<const MappedFile>> ExternalFiles::openChecked(const std::string& location) const {
    for (const fs::path& base : m_folders) {
        std::error_code error;
        const fs::path path = fs::weakly_canonical(base / location, error);
        if (std::ranges::none_of(m_folders, [&](const fs::path& folder) { return liesIn(path, folder); }))
            return failure("The weights file '{}' lies outside the model's folder, so it is not read.", location);
        if (!fs::exists(path, error))
            continue;
        auto file = MappedFile::open(path);
        return file ? file : failure("The weights file '{}' is unusable. {}", location, file.error().message);
    }
    return failure("The weights file '{}' is missing; it belongs beside the model.", location);
}

} // namespace tensorloom
