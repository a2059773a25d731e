// The real window, 1600×960 and offscreen, with the whole graph unfolded.

#include "engine/edits/building.h"
#include "tests/benchmarks/models.h"
#include "ui/document/navigation.h"
#include "ui/kit/theme.h"
#include "ui/shell/main_window.h"
#include "ui/workbench/document_view.h"
#include "ui/workbench/workbench.h"

#include <QApplication>
#include <QElapsedTimer>
#include <QFile>
#include <QThread>

namespace tensorloom::test {
namespace {

double millisecondsOf(const std::function<void()>& work) {
    QElapsedTimer timer;
    timer.start();
    work();
    return static_cast<double>(timer.nsecsElapsed()) / 1e6;
}

// As one turn of the event loop would.
void handleEvents() {
    QApplication::processEvents();
    QApplication::sendPostedEvents(nullptr, QEvent::DeferredDelete);
}

double medianOf(std::vector<double> values) {
    std::ranges::sort(values);
    return values[values.size() / 2];
}

class Editor {
public:
    explicit Editor(const Snapshot& model) {
        ui::applyTheme(ui::ThemeChoice::Dark);
        m_window.show();
        m_window.workbench().add(std::make_unique<ui::Document>(model, "benchmark"));
        ui::foldEverything(document(), layout::FoldState::Default::Unfolded);
        runUntil([this] { return isSettled(); });
    }

    ui::Document& document() const { return m_window.workbench().current()->document(); }
    ui::Canvas& canvas() const { return m_window.workbench().current()->canvas(); }
    bool isSettled() const { return m_window.isSettled(); }

    // Returns the longest that the GUI thread was busy at a stretch, in milliseconds.
    static double runUntil(const std::function<bool()>& isDone) {
        double longest = 0;
        do {
            QThread::usleep(200);
            longest = std::max(longest, millisecondsOf([] { handleEvents(); }));
        } while (!isDone());
        return longest;
    }

    // Adds an op after a random one, as the palette does.
    void edit() {
        const Model& model = document().model();
        const TensorId tensor = model[model.main().ops[m_random() % model.main().ops.size()]].result(0);
        if (!document().apply({"add", "Identity", placementAfter(model, tensor)}))
            fail("The edit was refused.");
    }

private:
    ui::MainWindow m_window;
    std::mt19937 m_random;
};

// From 200% out to the whole graph, in steps of a fifth; at each zoom, a pan across several places.
void frames(benchmark::State& state, const Snapshot& model) {
    constexpr int kPlaces = 8;
    const Editor editor(model);
    ui::Canvas& canvas = editor.canvas();
    canvas.frameAll();
    const double widest = canvas.viewport().scale;
    const std::vector<layout::Box>& boxes = canvas.scene()->diagram->boxes;
    std::vector<double> all;
    double slowestZoom = 0;
    while (state.KeepRunning()) {
        for (int step = 0; 2 * std::pow(0.8, step - 1) > widest; ++step) {
            std::vector<double> times;
            for (int place = 0; place < kPlaces; ++place) {
                ui::Viewport view{.scale = std::max(widest, 2 * std::pow(0.8, step))};
                view.pin(ui::toQt(boxes[boxes.size() * place / kPlaces].rect.centre()), canvas.rect().center());
                times.push_back(millisecondsOf([&] {
                    canvas.setViewport(view);
                    handleEvents();
                }));
            }
            slowestZoom = std::max(slowestZoom, medianOf(times));
            all.insert(all.end(), times.begin(), times.end());
        }
    }
    state.counters = {
        {"median_ms", medianOf(all)}, {"slowest_zoom_ms", slowestZoom}, {"slowest_frame_ms", std::ranges::max(all)}};
}

void edits(benchmark::State& state, const Snapshot& model) {
    constexpr int kEdits = 10;
    Editor editor(model);
    const ui::Document& document = editor.document();
    editor.document().select({Part::of(document.model().main().ops.front())}); // which builds the inspector's rows
    Editor::runUntil([&] { return editor.isSettled(); });
    std::vector<double> shapes;
    std::vector<double> schedule;
    double stall = 0;
    double longestEdit = 0;
    while (state.KeepRunning()) {
        for (int number = 0; number < kEdits; ++number) {
            shapes.push_back(millisecondsOf([&] {
                longestEdit = std::max(longestEdit, millisecondsOf([&] { editor.edit(); }));
                stall = std::max(stall, Editor::runUntil([&] {
                                     return document.analysis().shapes()->model == document.snapshot();
                                 }));
            }));
            schedule.push_back(shapes.back() + millisecondsOf([&] {
                                   stall =
                                       std::max(stall, Editor::runUntil([&] {
                                                    return document.analysis().schedule()->model == document.snapshot();
                                                }));
                               }));
            stall = std::max(stall, Editor::runUntil([&] { return editor.isSettled(); }));
        }
    }
    state.counters = {{"shapes_ms", medianOf(shapes)},
                      {"schedule_ms", medianOf(schedule)},
                      {"longest_edit_ms", longestEdit},
                      {"longest_event_ms", stall}};
}

void undoSteps(benchmark::State& state, const Snapshot& model) {
    constexpr int kSteps = 1000;
    Editor editor(model);
    while (state.KeepRunning()) {
        for (int step = 0; step < kSteps; ++step) {
            editor.edit();
            handleEvents();
        }
        Editor::runUntil([&] { return editor.isSettled(); });
    }
    QFile status("/proc/self/status");
    if (status.open(QIODevice::ReadOnly))
        state.counters["resident_MB"] =
            QString(status.readAll()).section("VmRSS:", 1).section("kB", 0, 0).toDouble() * 1024 / 1e6;
    state.counters["steps"] = editor.document().history().count();
}

const std::vector<Generated> kModels{{50'000, true}};
const bool kRegistered = addBenchmark("editor/frames", kModels, frames) &&
                         addBenchmark("editor/edits", {{5000, true}, {50'000, true}}, edits) &&
                         addBenchmark("editor/undo_steps", kModels, undoSteps);

} // namespace
} // namespace tensorloom::test
