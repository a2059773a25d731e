#pragma once

// Rows and columns, written as the list of what they hold.

#include <QBoxLayout>

#include <functional>

class QSplitter;

namespace tensorloom::ui {

// A widget or a layout with its share of the spare room, or a gap. Null ones are left out.
class BoxItem {
public:
    BoxItem(QWidget* widget, int stretch = 0, Qt::Alignment alignment = {});
    BoxItem(QLayout* layout, int stretch = 0);
    static BoxItem gap(int pixels);
    static BoxItem spring(int stretch = 0);

    void addTo(QBoxLayout& box) const { m_add(box); }

private:
    explicit BoxItem(std::function<void(QBoxLayout&)> add) : m_add(std::move(add)) {}

    std::function<void(QBoxLayout&)> m_add;
};

// -1 leaves it to the style.
struct BoxStyle {
    QMargins margins{-1, -1, -1, -1};
    int spacing = -1;
};

inline constexpr QMargins kNoMargins;
inline constexpr BoxStyle kDialogStyle{.margins = {20, 18, 20, 16}, .spacing = 12};

QBoxLayout* rowLayout(std::initializer_list<BoxItem> items, const BoxStyle& style = {});
QBoxLayout* columnLayout(std::initializer_list<BoxItem> items, const BoxStyle& style = {});
QWidget* widgetWith(QLayout* layout);
// With a hairline between the two.
QSplitter* makeSplitter(Qt::Orientation orientation, QWidget* first, QWidget* second);

} // namespace tensorloom::ui
