#include "engine/base/platform.h"
#include "ui/canvas/picture.h"
#include "ui/document/navigation.h"
#include "ui/kit/theme.h"
#include "ui/shell/main_window.h"

#include <QApplication>
#include <QCommandLineOption>
#include <QCommandLineParser>
#include <QEventLoop>
#include <QRegularExpression>

#include <iostream>

using namespace tensorloom;
using namespace tensorloom::ui;

namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

int complain(const QString& message, int status) {
    std::cerr << "tensorloom: " << message.toStdString() << '\n';
    return status;
}

// Empty unless it reads "1366x768".
QSize sizeIn(const QString& words) {
    const QRegularExpressionMatch match = QRegularExpression(R"(^(\d{1,4})[xX×](\d{1,4})$)").match(words);
    return {match.captured(1).toInt(), match.captured(2).toInt()};
}

// Returns the exit status so far, once the first scene and schedule are there or nothing more will come.
int waitForFirstAnalysis(MainWindow& window, bool unfolds) {
    int status = 0;
    const QObject listener;
    Workbench& workbench = window.workbench();
    QObject::connect(&workbench, &Workbench::announced, &listener, [&](const QString& message, bool isError) {
        status = complain(message, isError ? kFailed : status);
    });
    const auto waitUntil = [&](const std::function<bool()>& isThere) {
        while (!window.isSettled() && !isThere())
            QCoreApplication::processEvents(QEventLoop::WaitForMoreEvents);
    };
    waitUntil([&] { return !workbench.isOpening(); });
    if (!workbench.current())
        return status;
    if (unfolds)
        foldEverything(workbench.current()->document(), layout::FoldState::Default::Unfolded);
    const Analysis& analysis = workbench.current()->document().analysis();
    const bool needsJob = workbench.current()->workspace() != Workspace::Build;
    QCoreApplication::processEvents();
    waitUntil([&] { return !needsJob && !analysis.isDrawing() && analysis.schedule(); });
    QCoreApplication::processEvents();
    return status;
}

int writePictures(MainWindow& window, const QCommandLineParser& arguments) {
    const int status = waitForFirstAnalysis(window, arguments.isSet("unfold"));
    if (const QString path = arguments.value("screenshot"); !path.isEmpty() && !window.grab().save(path))
        return complain(path + ": The picture cannot be written.", kFailed);
    const DocumentView* view = window.workbench().current();
    if (!arguments.isSet("render") || !view || !view->canvas().scene())
        return status;
    const Direction direction = arguments.value("direction") == "right" ? Direction::Right : Direction::Down;
    const Result<void> written = writePicture(
        figureOf(*view->canvas().scene(), view->document().perspective(), direction), arguments.value("render"));
    return written ? status : complain(QString::fromStdString(written.error().text()), kFailed);
}

} // namespace

int main(int argc, char** argv) {
    // Qt hands tall fills to other threads, and waiting for them makes a timeline of narrow columns far slower.
    qputenv("QT_NO_GUI_THREADPOOL", "1");
    const QApplication application(argc, argv);
    QApplication::setOrganizationName("Tensorloom");
    QApplication::setApplicationName("tensorloom");
    QApplication::setDesktopFileName("tensorloom");
    QApplication::setApplicationVersion(TENSORLOOM_VERSION);

    QCommandLineParser arguments;
    arguments.setApplicationDescription("An editor for tensor graphs.");
    const QCommandLineOption help = arguments.addHelpOption();
    const QCommandLineOption version = arguments.addVersionOption();
    arguments.addPositionalArgument("MODEL", "ONNX files, each opened in a tab.", "[MODEL...]");
    arguments.addOptions(
        {{"theme", "system, light or dark, for this start only.", "NAME"},
         {"example", "Open mlp, residual_cnn, transformer_block, or a lesson such as lesson_xor.", "NAME"},
         {"screenshot", "Save a picture of the window once all is drawn, and exit.", "FILE.png"},
         {"size", "The size of the window, such as 1366x768.", "WxH"},
         {"workspace", "Start in build, schedule, run, train or ipu.", "NAME"},
         {"render", "Save the whole graph as .svg, .png, .pdf, .html or .dot, and exit.", "FILE"},
         {"direction", "Which way that figure runs: down, which is the default, or right.", "NAME", "down"},
         {"unfold", "Draw every op in those pictures, with no block folded."},
         {"no-restore", "Leave the unsaved work of a crashed editor for a later start."}});
    if (!arguments.parse(QApplication::arguments()))
        return complain(arguments.errorText(), kWrongUsage);
    if (arguments.isSet(help))
        arguments.showHelp();
    if (arguments.isSet(version))
        arguments.showVersion();

    if (arguments.isSet("render") && !isPicturePath(arguments.value("render")))
        return complain("--render writes .svg, .png, .pdf, .html or .dot.", kWrongUsage);
    if (arguments.isSet("render") && arguments.positionalArguments().size() + arguments.values("example").size() != 1)
        return complain("--render needs one model.", kWrongUsage);

    const qsizetype named = QStringList{"system", "light", "dark"}.indexOf(arguments.value("theme"));
    if (arguments.isSet("theme") && named < 0)
        return complain("The theme must be system, light or dark.", kWrongUsage);
    applyTheme(named < 0 ? savedThemeChoice() : static_cast<ThemeChoice>(named));

    if (!QStringList{"down", "right"}.contains(arguments.value("direction")))
        return complain("The direction must be down or right.", kWrongUsage);
    const auto* workspace = std::ranges::find_if(kWorkspaces, [&](const WorkspaceWords& words) {
        return arguments.value("workspace").compare(words.title, Qt::CaseInsensitive) == 0;
    });
    if (arguments.isSet("workspace") && workspace == std::end(kWorkspaces))
        return complain("The workspace must be build, schedule, run, train or ipu.", kWrongUsage);
    const QSize size = sizeIn(arguments.value("size"));
    if (arguments.isSet("size") && size.isEmpty())
        return complain("The size must be like 1366x768, and at most 9999x9999.", kWrongUsage);

    const bool writesPictures = arguments.isSet("screenshot") || arguments.isSet("render");
    MainWindow window;
    if (arguments.isSet("workspace"))
        window.workbench().setFirstWorkspace(static_cast<Workspace>(workspace - kWorkspaces));
    if (!writesPictures && !arguments.isSet("no-restore"))
        window.workbench().restoreDrafts();
    for (const QString& name : arguments.values("example")) {
        const Example* example = findExample(name.toStdString());
        if (!example)
            return complain("There is no example named " + name + ".", kWrongUsage);
        window.workbench().openExample(*example);
    }
    for (const QString& path : arguments.positionalArguments())
        window.workbench().open(path);
    if (arguments.isSet("size"))
        window.resize(size);
    else if (!writesPictures)
        window.restorePlace();
    if (arguments.isSet("screenshot") || !arguments.isSet("render"))
        window.show();
    return writesPictures ? writePictures(window, arguments) : QApplication::exec();
}
