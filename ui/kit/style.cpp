#include "ui/kit/style.h"

#include "ui/kit/icons.h"

#include <QProxyStyle>

namespace tensorloom::ui {
namespace {

class Style : public QProxyStyle {
public:
    Style() : QProxyStyle("Fusion") {}

    QIcon standardIcon(StandardPixmap which, const QStyleOption* option, const QWidget* widget) const override {
        switch (which) {
        case SP_ArrowBack: return iconNamed("back");
        case SP_ArrowForward: return iconNamed("forward");
        case SP_FileDialogToParent: return iconNamed("up");
        case SP_FileDialogNewFolder: return iconNamed("add");
        case SP_FileDialogListView: return iconNamed("columns");
        case SP_FileDialogDetailedView: return iconNamed("list");
        default: return QProxyStyle::standardIcon(which, option, widget);
        }
    }

    int styleHint(StyleHint hint, const QStyleOption* option, const QWidget* widget,
                  QStyleHintReturn* data) const override {
        return hint == SH_DialogButtonBox_ButtonsHaveIcons ? 0 : QProxyStyle::styleHint(hint, option, widget, data);
    }
};

} // namespace

QStyle* makeStyle() {
    return new Style;
}

} // namespace tensorloom::ui
