#include "ui/theme/theme.h"
#include "ui/window/main_window.h"

#include <QApplication>
#include <QCommandLineOption>
#include <QCommandLineParser>
#include <QCoreApplication>
#include <QEventLoop>
#include <QObject>
#include <QScreen>
#include <QString>
#include <QStringList>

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

int takeScreenshot(MainWindow& window, const QString& path) {
    int status = 0;
    QObject::connect(&window.workspace(), &Workspace::announced, &window, [&](const QString& message, bool isError) {
        status = complain(message, isError ? kFailed : status);
    });
    while (!window.isSettled())
        QCoreApplication::processEvents(QEventLoop::WaitForMoreEvents);
    QCoreApplication::processEvents();
    return window.grab().save(path) ? status : complain(path + ": The picture cannot be written.", kFailed);
}

} // namespace

int main(int argc, char** argv) {
    const QApplication application(argc, argv);
    QApplication::setOrganizationName("Tensorloom");
    QApplication::setApplicationName("tensorloom");
    QApplication::setApplicationVersion(TENSORLOOM_VERSION);

    QCommandLineParser arguments;
    arguments.setApplicationDescription("An editor for tensor graphs.");
    const QCommandLineOption help = arguments.addHelpOption();
    const QCommandLineOption version = arguments.addVersionOption();
    arguments.addPositionalArgument("MODEL", "ONNX files, each opened in a tab.", "[MODEL...]");
    arguments.addOptions({{"theme", "system, light or dark, for this start only.", "NAME"},
                          {"example", "Open mlp, residual_cnn or transformer_block.", "NAME"},
                          {"screenshot", "Save a picture of the window once all is drawn, and exit.", "FILE.png"}});
    if (!arguments.parse(QApplication::arguments()))
        return complain(arguments.errorText(), kWrongUsage);
    if (arguments.isSet(help))
        arguments.showHelp();
    if (arguments.isSet(version))
        arguments.showVersion();

    const qsizetype named = QStringList{"system", "light", "dark"}.indexOf(arguments.value("theme"));
    if (arguments.isSet("theme") && named < 0)
        return complain("The theme must be system, light or dark.", kWrongUsage);
    applyTheme(named < 0 ? savedThemeChoice() : static_cast<ThemeChoice>(named));

    MainWindow window;
    for (const QString& name : arguments.values("example")) {
        const auto example = std::ranges::find(allExamples(), name.toStdString(), &Example::name);
        if (example == allExamples().end())
            return complain("There is no example named " + name + ".", kWrongUsage);
        window.workspace().openExample(*example);
    }
    for (const QString& path : arguments.positionalArguments())
        window.workspace().open(path);
    if (!arguments.isSet("screenshot"))
        window.resize(window.size().boundedTo(window.screen()->availableSize()));
    window.show();
    return arguments.isSet("screenshot") ? takeScreenshot(window, arguments.value("screenshot")) : QApplication::exec();
}
