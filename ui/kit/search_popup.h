#pragma once

#include <QFrame>
#include <QIcon>
#include <QPointer>

#include <functional>
#include <vector>

class QLineEdit;
class QTreeWidget;

namespace tensorloom::ui {

struct Match {
    QString title;
    QString detail;
    QIcon icon;
    std::function<void()> choose;
    QString aside; // at the right edge: a key, or a type
};

// A field with a list of matches under it, driven from the keyboard. It goes once it loses the focus.
class SearchPopup : public QFrame {
public:
    using Search = std::function<std::vector<Match>(const QString& query)>;

    // Opens in the window of `anchor`, at `at` in the anchor's coordinates, and gives the focus back to it.
    static void open(QWidget* anchor, QPoint at, const QString& prompt, const QString& hint, Search search);
    // In the middle of the anchor's top edge.
    static void openAtTop(QWidget* anchor, const QString& prompt, const QString& hint, Search search);

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    static constexpr QSize kSize{580, 372};

    SearchPopup(QWidget* anchor, const QString& prompt, const QString& hint, Search search);
    void refill();
    bool handleKey(QKeyEvent* event);
    void finish(int row);

    QPointer<QWidget> m_anchor;
    Search m_search;
    std::vector<Match> m_matches;
    QLineEdit* m_query;
    QTreeWidget* m_list;
    bool m_isFinished = false;
};

} // namespace tensorloom::ui
