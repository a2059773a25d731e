// The undo steps in words. They can be saved as a recipe, or copied as Python.

#include "engine/base/platform.h"
#include "engine/commands/recipe.h"
#include "engine/graph/typed_text.h"
#include "engine/media/text_files.h"
#include "ui/features/build/panels.h"
#include "ui/kit/controls.h"
#include "ui/kit/dialogs.h"
#include "ui/kit/layouts.h"
#include "ui/kit/theme.h"

#include <QCheckBox>
#include <QClipboard>
#include <QFormLayout>
#include <QGuiApplication>
#include <QLineEdit>
#include <QTreeWidget>

namespace tensorloom::ui {
namespace {

class HistoryPanel : public QWidget {
public:
    explicit HistoryPanel(Document& document)
        : m_document(document),
          m_list(makeList("History", 2,
                          "Each edit is listed here. Save them as a recipe, to do them again on another model.")),
          m_save(makeButton("Save Recipe…", "Write the selected steps, or all, as a recipe", [this] { askToSave(); })),
          m_copy(makeButton("Copy as Python", "Copy the selected steps, or all, as calls of the Python package",
                            [this] { copy(); })) {
        m_list->setColumnWidth(0, 170);
        m_list->setSelectionMode(QAbstractItemView::ExtendedSelection);
        QPushButton* apply = makeButton("Apply Recipe…", "Carry out a recipe's steps, as one undo step",
                                        [this] { askToApplyRecipe(this, m_document); });
        setLayout(rowLayout({{m_list, 1}, columnLayout({m_save, m_copy, apply, BoxItem::spring(1)})},
                            {.margins = {8, 6, 12, 6}}));
        connect(&document.history(), &QUndoStack::indexChanged, this, &HistoryPanel::refill);
        connect(m_list, &QTreeWidget::itemDoubleClicked, this, [this](QTreeWidgetItem* row) {
            QMetaObject::invokeMethod(
                this, [this, step = m_list->indexOfTopLevelItem(row)] { m_document.history().setIndex(step + 1); },
                Qt::QueuedConnection);
        });
    }

protected:
    void showEvent(QShowEvent*) override { refill(); }

private:
    void refill() {
        if (!isVisible())
            return;
        const QUndoStack& history = m_document.history();
        m_list->clear();
        for (int step = 0; step < history.count(); ++step) {
            const DoneEdits& done = m_document.editsOfStep(step);
            QTreeWidgetItem* row = makeListRow({text("{}. {}", step + 1, history.text(step).toStdString()),
                                                argumentsInWords(*done.before, done.edits.front())});
            for (const int column : {0, 1})
                if (step >= history.index())
                    row->setForeground(column, theme().faint);
            m_list->addTopLevelItem(row);
        }
        m_list->scrollToItem(m_list->topLevelItem(history.index() - 1));
        m_save->setEnabled(history.index() > 0);
        m_copy->setEnabled(history.index() > 0);
    }

    // Gives `use` the recipe of the selected steps, or else of all that are not undone.
    void withRecipe(const Assertions& assertions, const std::function<void(const std::string&)>& use) {
        std::vector<DoneEdits> steps;
        const bool takesAll = m_list->selectedItems().isEmpty();
        for (int step = 0; step < m_list->topLevelItemCount(); ++step)
            if (takesAll ? step < m_document.history().index() : m_list->topLevelItem(step)->isSelected())
                steps.push_back(m_document.editsOfStep(step));
        m_document.derive([=](const Snapshot&, const std::stop_token& stop) -> std::function<void()> {
            return [use, recipe = orFail(recipeOf(steps, assertions, stop))] { use(recipe); };
        });
    }

    void copy() {
        withRecipe({}, [this](const std::string& recipe) {
            const Result<std::string> code = pythonOf(recipe);
            if (!code)
                return m_document.refuse(code.error());
            QGuiApplication::clipboard()->setText(qs(*code));
            emit m_document.announced(
                qs(text("Copied {} of Python.", counted(std::ranges::count(*code, '\n'), "line"))), false);
        });
    }

    void askToSave() {
        auto* form = new QFormLayout;
        auto* isSound = new QCheckBox("No problems");
        nameControl(isSound, "No problems", "The result has neither an error nor a warning");
        QLineEdit* peak = makeLineEdit("Peak at most", "Of the schedule, at the sizes under Symbols", "any");
        QLineEdit* sqnr = makeLineEdit("Agreement at least",
                                       "With the model before the first step: on the examples that "
                                       "Shrink held out, or else on random inputs",
                                       "any");
        form->addRow(QString(), isSound);
        form->addRow("Peak at most, in MiB", peak);
        form->addRow("Agreement at least, in dB", sqnr);
        const auto askForFile = [=, this] {
            const Result<Assertions> assertions = attempt([&] {
                const auto numberIn = [](const QLineEdit* field) {
                    return field->text().trimmed().isEmpty() ? std::nullopt
                                                             : std::optional(readDouble(field->text().toStdString()));
                };
                const auto inBytes = [](double mebibytes) {
                    return static_cast<int64_t>(std::max(0.0, std::min(1e12, mebibytes)) * (1 << 20));
                };
                return Assertions{isSound->isChecked(), numberIn(peak).transform(inBytes), numberIn(sqnr)};
            });
            if (!assertions)
                return m_document.refuse(assertions.error());
            askForFileToWrite(this, "Save Recipe", m_document.suggestedPath("_recipe.json"), "Recipes (*.json)",
                              [=, this](const QString& path) {
                                  withRecipe(*assertions, [this, path](const std::string& recipe) {
                                      m_document.writeAside(path,
                                                            [=] { return writeFile(path.toStdString(), recipe); });
                                  });
                              });
        };
        askToChoose(this, "Save Recipe", "Replaying it fails, and writes nothing, unless these hold at the end.",
                    {{"Save…", askForFile}}, form);
    }

    Document& m_document;
    QTreeWidget* m_list;
    QPushButton* m_save;
    QPushButton* m_copy;
};

} // namespace

void askToApplyRecipe(QWidget* parent, Document& document) {
    askForFileToOpen(parent, "Apply Recipe", "Recipes (*.json)", [&document](const QString& path) {
        if (const Result<std::string> recipe = readText(path.toStdString()))
            document.applySlowly({"apply", *recipe});
        else
            document.refuse(recipe.error());
    });
}

QWidget* makeHistoryPanel(DocumentView& view) {
    return new HistoryPanel(view.document());
}

} // namespace tensorloom::ui
