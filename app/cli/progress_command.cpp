// progress

#include "app/cli/commands.h"
#include "engine/graph/lesson.h"
#include "engine/graph/saved_view.h"
#include "engine/onnx/model_file.h"

namespace tensorloom::cli {
namespace {

struct ProgressFlags {
    std::filesystem::path folder;
    bool wantsJson = false;
};

std::set<std::filesystem::path> handInsIn(const std::filesystem::path& folder) {
    std::set<std::filesystem::path> files;
    std::error_code error;
    using Walk = std::filesystem::recursive_directory_iterator;
    for (Walk entry(folder, error); !error && entry != Walk(); entry.increment(error))
        if (entry->path().filename().string().starts_with('.'))
            entry.disable_recursion_pending();
        else if (lowerCase(entry->path().extension().string()) == ".onnx")
            files.insert(entry->path());
    if (error || files.empty())
        throw Error(
            {.message = error ? text("It cannot be read: {}.", lowerCase(error.message())) : "It holds no .onnx file.",
             .subject = folder.string()});
    return files;
}

// Steps count from 1.
Json progressIn(const std::filesystem::path& file) {
    const Result<OpenedModel> opened = openModel(file, Use::Brief);
    if (!opened || lessonOf(*opened->model).steps.empty())
        return {{"problem", opened ? "It has no lesson. An exported model has none; the document has to be saved."
                                   : opened.error().message}};
    const Lesson& lesson = lessonOf(*opened->model);
    const SavedView view = savedViewOf(*opened->model);
    std::vector<int> done;
    for (const int step : view.stepsDone)
        if (step >= 0 && step < std::ssize(lesson.steps))
            done.push_back(step + 1);
    const int at = std::clamp<int>(view.lessonStep, 0, static_cast<int>(lesson.steps.size()) - 1) + 1;
    return {{"lesson", lesson.title},
            {"steps", lesson.steps.size()},
            {"reached", std::max(at, done.empty() ? 1 : done.back())},
            {"done", done}};
}

void listProgress(const ProgressFlags& flags) {
    Json all = Json::array();
    Rows rows{{"File", "Lesson", "Reached", "Done", "Steps"}};
    for (const std::filesystem::path& file : handInsIn(flags.folder)) {
        Json entry{{"file", file.lexically_relative(flags.folder).string()}};
        entry.update(progressIn(file));
        all.push_back(entry);
        if (entry.contains("problem")) {
            rows.push_back({entry["file"], "", "", "", entry["problem"]});
            continue;
        }
        std::string marks(entry["steps"].get<size_t>(), '.');
        for (const int step : entry["done"].get<std::vector<int>>())
            marks[step - 1] = 'x';
        rows.push_back({entry["file"], entry["lesson"], entry["reached"].dump(),
                        text("{} of {}", entry["done"].size(), marks.size()), marks});
    }
    if (flags.wantsJson)
        printJson({{"files", all}});
    else
        printTable(rows);
}

} // namespace

void addProgressCommand(CLI::App& app) {
    const auto flags = std::make_shared<ProgressFlags>();
    CLI::App& command = *app.add_subcommand("progress", "List how far each lesson in a folder of hand-ins has come");
    command.add_option("FOLDER", flags->folder, "It is searched for .onnx files, at any depth")->required();
    command.add_flag("--json", flags->wantsJson, "Print one JSON object");
    command.callback([flags] { listProgress(*flags); });
}

} // namespace tensorloom::cli
