#include "ui/kit/layouts.h"

#include <QSplitter>

namespace tensorloom::ui {
namespace {

QBoxLayout* filled(QBoxLayout* box, std::initializer_list<BoxItem> items, const BoxStyle& style) {
    box->setContentsMargins(style.margins);
    box->setSpacing(style.spacing);
    for (const BoxItem& item : items)
        item.addTo(*box);
    return box;
}

} // namespace

BoxItem::BoxItem(QWidget* widget, int stretch, Qt::Alignment alignment)
    : m_add([=](QBoxLayout& box) {
          if (widget)
              box.addWidget(widget, stretch, alignment);
      }) {}

BoxItem::BoxItem(QLayout* layout, int stretch)
    : m_add([=](QBoxLayout& box) {
          if (layout)
              box.addLayout(layout, stretch);
      }) {}

BoxItem BoxItem::gap(int pixels) {
    return BoxItem([=](QBoxLayout& box) { box.addSpacing(pixels); });
}

BoxItem BoxItem::spring(int stretch) {
    return BoxItem([=](QBoxLayout& box) { box.addStretch(stretch); });
}

QBoxLayout* rowLayout(std::initializer_list<BoxItem> items, const BoxStyle& style) {
    return filled(new QHBoxLayout, items, style);
}

QBoxLayout* columnLayout(std::initializer_list<BoxItem> items, const BoxStyle& style) {
    return filled(new QVBoxLayout, items, style);
}

QWidget* widgetWith(QLayout* layout) {
    auto* widget = new QWidget;
    widget->setLayout(layout);
    return widget;
}

QSplitter* makeSplitter(Qt::Orientation orientation, QWidget* first, QWidget* second) {
    auto* splitter = new QSplitter(orientation);
    splitter->addWidget(first);
    splitter->addWidget(second);
    splitter->setHandleWidth(1);
    return splitter;
}

} // namespace tensorloom::ui
