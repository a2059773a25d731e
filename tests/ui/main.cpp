#include "tests/support/suites.h"
#include "ui/kit/theme.h"

#include <QApplication>
#include <QSettings>
#include <QTemporaryDir>

int main(int argc, char** argv) {
    const QApplication application(argc, argv);
    QApplication::setAttribute(Qt::AA_DontUseNativeDialogs);
    QApplication::setOrganizationName("Tensorloom tests");
    const QTemporaryDir settings;
    qputenv("XDG_STATE_HOME", settings.path().toUtf8());
    QSettings::setDefaultFormat(QSettings::IniFormat);
    QSettings::setPath(QSettings::IniFormat, QSettings::UserScope, settings.path());
    tensorloom::ui::applyTheme(tensorloom::ui::ThemeChoice::Dark);
    return tensorloom::test::runSuites(argc, argv);
}
