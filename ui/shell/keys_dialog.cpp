#include "ui/shell/keys_dialog.h"

#include "ui/kit/controls.h"
#include "ui/kit/layouts.h"
#include "ui/kit/theme.h"
#include "ui/shell/actions.h"

#include <QAction>
#include <QDialog>
#include <QKeyEvent>
#include <QLineEdit>
#include <QTreeWidget>

namespace tensorloom::ui {
namespace {

class KeysDialog : public QDialog {
public:
    KeysDialog(QWidget* parent, Actions& actions)
        : QDialog(parent), m_actions(actions),
          m_filter(makeLineEdit("Filter commands", "Search by name, purpose or key", "Filter")),
          m_list(makeList("Commands", 3, "Nothing matches.")),
          m_status(makeLabel("Choose a command, then change its key.", "muted")) {
        setAttribute(Qt::WA_DeleteOnClose);
        setWindowTitle("Keys");
        m_status->setAccessibleName("Key status");
        m_list->setColumnWidth(0, 240);
        m_list->setColumnWidth(1, 170);
        const auto resetAll = [this] {
            m_actions.resetKeys();
            m_status->setText("Every command has its own keys again.");
            refill();
        };
        QLayout* buttons = rowLayout(
            {makeButton(
                 "Change Key", "The next key that you press becomes the command's", [this] { listen(); }, "primary"),
             makeButton("No Key", "Leave the command without a key", [this] { bind({}); }),
             makeButton("Reset All", "Give every command its own keys back", resetAll), BoxItem::spring(),
             makeButton("Close", "The keys are already in force", [this] { accept(); })});
        setLayout(columnLayout({m_filter, m_list, m_status, buttons}, {.margins = {16, 16, 16, 14}, .spacing = 10}));
        for (QPushButton* button : findChildren<QPushButton*>())
            button->setAutoDefault(false);
        connect(m_filter, &QLineEdit::textChanged, this, &KeysDialog::refill);
        connect(m_list, &QTreeWidget::itemDoubleClicked, this, &KeysDialog::listen);
        refill();
        resize(880, 620);
    }

protected:
    // While it listens the dialog itself has the focus, so it gets every key, Tab too.
    bool event(QEvent* event) override {
        if (!m_isListening || (event->type() != QEvent::KeyPress && event->type() != QEvent::ShortcutOverride))
            return QDialog::event(event);
        event->accept();
        const auto* press = static_cast<QKeyEvent*>(event);
        constexpr int kModifiers[] = {Qt::Key_Shift, Qt::Key_Control, Qt::Key_Alt, Qt::Key_Meta, Qt::Key_AltGr};
        if (event->type() == QEvent::ShortcutOverride || std::ranges::contains(kModifiers, press->key()))
            return true;
        m_isListening = false;
        m_list->setFocus();
        if (press->key() == Qt::Key_Escape)
            m_status->setText("Nothing was changed.");
        else
            bind({press->keyCombination()});
        return true;
    }

private:
    QAction* chosen() const {
        return m_list->currentItem() ? m_shown[m_list->indexOfTopLevelItem(m_list->currentItem())] : nullptr;
    }

    void refill() {
        const QAction* former = chosen();
        m_list->clear();
        m_shown.clear();
        for (QAction* action : m_actions.actions()) {
            const QStringList cells{action->text(),
                                    QKeySequence::listToString(action->shortcuts(), QKeySequence::NativeText),
                                    action->statusTip()};
            if (!cells.join(' ').contains(m_filter->text().trimmed(), Qt::CaseInsensitive))
                continue;
            m_shown.push_back(action);
            auto* row = new QTreeWidgetItem(m_list, cells);
            row->setForeground(2, theme().muted);
            if (action == former || m_shown.size() == 1)
                m_list->setCurrentItem(row);
        }
    }

    void listen() {
        m_isListening = chosen() != nullptr;
        if (!m_isListening)
            return;
        m_status->setText("Press the key for " + chosen()->text() + ", or Escape to keep its own.");
        setFocus();
    }

    void bind(const QKeySequence& key) {
        QAction* action = chosen();
        if (!action)
            return;
        const QAction* loser = m_actions.rebind(action, key);
        m_status->setText(key.isEmpty() ? action->text() + " has no key."
                                        : key.toString(QKeySequence::NativeText) + " is now " + action->text() +
                                              (loser ? ", and no longer " + loser->text() : "") + ".");
        refill();
    }

    Actions& m_actions;
    QLineEdit* m_filter;
    QTreeWidget* m_list;
    QLabel* m_status;
    std::vector<QAction*> m_shown; // by row
    bool m_isListening = false;
};

} // namespace

void showKeys(QWidget* parent, Actions& actions) {
    (new KeysDialog(parent, actions))->open();
}

} // namespace tensorloom::ui
