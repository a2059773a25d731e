#include "ui/kit/search_popup.h"

#include "ui/kit/controls.h"
#include "ui/kit/layouts.h"
#include "ui/kit/theme.h"

#include <QCoreApplication>
#include <QEvent>
#include <QFocusEvent>
#include <QHeaderView>
#include <QKeyEvent>
#include <QLineEdit>
#include <QTreeWidget>

#include <utility>

namespace tensorloom::ui {

void SearchPopup::open(QWidget* anchor, QPoint at, const QString& prompt, const QString& hint, Search search) {
    auto* popup = new SearchPopup(anchor, prompt, hint, std::move(search));
    const QPoint wanted = anchor->mapTo(anchor->window(), at);
    const QSize room = anchor->window()->size() - kSize - QSize(8, 8);
    popup->setGeometry(
        {{std::max(8, std::min(wanted.x(), room.width())), std::max(8, std::min(wanted.y(), room.height()))}, kSize});
    popup->show();
    popup->m_query->setFocus();
}

void SearchPopup::openAtTop(QWidget* anchor, const QString& prompt, const QString& hint, Search search) {
    open(anchor, {(anchor->width() - kSize.width()) / 2, 6}, prompt, hint, std::move(search));
}

SearchPopup::SearchPopup(QWidget* anchor, const QString& prompt, const QString& hint, Search search)
    : QFrame(anchor->window()), m_anchor(anchor), m_search(std::move(search)),
      m_query(makeLineEdit(prompt, "Type to search; Enter chooses and Escape closes", prompt)),
      m_list(makeList("Matches", 3, "Nothing matches.")) {
    setObjectName("searchPopup");
    m_query->installEventFilter(this);
    m_list->setFocusPolicy(Qt::NoFocus);
    m_list->setColumnWidth(0, 236);
    m_list->header()->setStretchLastSection(false);
    m_list->header()->setMinimumSectionSize(0);
    m_list->header()->setSectionResizeMode(1, QHeaderView::Stretch);
    m_list->header()->setSectionResizeMode(2, QHeaderView::ResizeToContents);
    QLabel* footer = makeLabel(hint, "hint");
    footer->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    setLayout(columnLayout({m_query, m_list, footer}, {.margins = {8, 8, 8, 8}}));
    connect(m_query, &QLineEdit::textChanged, this, &SearchPopup::refill);
    connect(m_list, &QTreeWidget::itemClicked, this,
            [this](QTreeWidgetItem* item) { finish(m_list->indexOfTopLevelItem(item)); });
    // It lies in the window, but its search reads the anchor's document.
    connect(anchor, &QObject::destroyed, this, [this] {
        m_anchor = nullptr;
        finish(-1);
    });
    refill();
}

void SearchPopup::refill() {
    m_matches = m_search(m_query->text().trimmed());
    m_list->clear();
    for (const Match& match : m_matches) {
        auto* item = new QTreeWidgetItem(m_list, {match.title, match.detail, match.aside});
        item->setTextAlignment(2, Qt::AlignRight | Qt::AlignVCenter);
        item->setForeground(2, theme().muted);
        item->setIcon(0, match.icon);
        item->setForeground(1, theme().muted);
        item->setToolTip(0, plainTip(match.title));
        item->setToolTip(1, plainTip(match.detail));
    }
    m_list->setCurrentItem(m_list->topLevelItem(0));
}

bool SearchPopup::eventFilter(QObject*, QEvent* event) {
    switch (event->type()) {
    case QEvent::ShortcutOverride: event->accept(); return true;
    case QEvent::KeyPress: return handleKey(static_cast<QKeyEvent*>(event));
    case QEvent::FocusOut:
        if (static_cast<QFocusEvent*>(event)->reason() != Qt::PopupFocusReason)
            finish(-1);
        return false;
    default: return false;
    }
}

bool SearchPopup::handleKey(QKeyEvent* event) {
    switch (event->key()) {
    case Qt::Key_Escape: finish(-1); return true;
    case Qt::Key_Return:
    case Qt::Key_Enter:
    case Qt::Key_Tab:
        if (m_list->currentItem())
            finish(m_list->indexOfTopLevelItem(m_list->currentItem()));
        return true;
    case Qt::Key_Up:
    case Qt::Key_Down:
    case Qt::Key_PageUp:
    case Qt::Key_PageDown: QCoreApplication::sendEvent(m_list, event); return true;
    default: return false;
    }
}

void SearchPopup::finish(int row) {
    if (std::exchange(m_isFinished, true))
        return;
    const std::function<void()> choose = row >= 0 ? m_matches[row].choose : nullptr;
    if (m_anchor && m_query->hasFocus())
        m_anchor->setFocus();
    hide();
    deleteLater();
    if (m_anchor && choose)
        choose();
}

} // namespace tensorloom::ui
