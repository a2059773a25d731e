#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "ui/document/document.h"
#include "ui/features/build/panels.h"
#include "ui/kit/controls.h"
#include "ui/kit/icons.h"
#include "ui/kit/layouts.h"

#include <QHeaderView>
#include <QScrollBar>
#include <QTreeWidget>

namespace tensorloom::ui {
namespace {

// The exporter's modules with their ops. Only the rows of open modules exist, and only while the panel is in view.
class StructurePanel : public QWidget {
public:
    explicit StructurePanel(Document& document)
        : m_document(document), m_tree(makeList("Structure", 2,
                                                "Modules appear here for a model whose ops are named after them, "
                                                "such as /encoder/layer.0/Add.")) {
        m_tree->setRootIsDecorated(true);
        m_tree->setIndentation(12);
        m_tree->header()->setStretchLastSection(false);
        m_tree->header()->setMinimumSectionSize(0);
        m_tree->header()->setSectionResizeMode(0, QHeaderView::Stretch);
        m_tree->header()->setSectionResizeMode(1, QHeaderView::ResizeToContents);
        setLayout(columnLayout({m_tree}, {.margins = {8, 6, 4, 4}}));
        connect(&document.analysis(), &Analysis::sceneChanged, this, &StructurePanel::refill);
        connect(m_tree, &QTreeWidget::itemExpanded, this, [this](QTreeWidgetItem* row) {
            m_open.insert(m_scene->modules.pathOf(moduleOf(row)));
            if (row->childCount() == 0)
                fill(row, moduleOf(row));
        });
        connect(m_tree, &QTreeWidget::itemCollapsed, this,
                [this](QTreeWidgetItem* row) { m_open.erase(m_scene->modules.pathOf(moduleOf(row))); });
        onRowChosen(m_tree, [this](QTreeWidgetItem* row) {
            const QVariant op = row->data(0, kOpRole);
            m_document.reveal(op.isValid() ? Parts{Part::of({op.toUInt()})}
                                           : partsOf(m_scene->modules.opsWithin(moduleOf(row))));
        });
    }

protected:
    void showEvent(QShowEvent*) override { refill(); }

private:
    static constexpr int kModuleRole = Qt::UserRole;
    static constexpr int kOpRole = Qt::UserRole + 1;
    static constexpr size_t kMostRows = 300; // of modules, and of ops, within one module

    static int moduleOf(const QTreeWidgetItem* row) { return row->data(0, kModuleRole).toInt(); }

    void refill() {
        if (!isVisible() || m_scene == m_document.analysis().scene())
            return;
        const int scrolled = m_tree->verticalScrollBar()->value();
        m_tree->clear();
        m_scene = m_document.analysis().scene();
        if (m_scene->modules.modules.size() > 1)
            fill(m_tree->invisibleRootItem(), 0);
        m_tree->doItemsLayout();
        m_tree->verticalScrollBar()->setValue(scrolled);
    }

    void fill(QTreeWidgetItem* parent, int index) {
        const ModuleTree& tree = m_scene->modules;
        const Module& module = tree.modules[index];
        for (const int child : module.children | std::views::take(kMostRows)) {
            const Module& inner = tree.modules[child];
            auto* row = new QTreeWidgetItem(parent, {qs(inner.name), qs(withSeparators(inner.opCount))});
            row->setData(0, kModuleRole, child);
            row->setToolTip(
                0, plainTip(qs(text("{}\n{} {}", tree.pathOf(child), inner.className, counted(inner.opCount, "op")))));
            row->setTextAlignment(1, Qt::AlignRight | Qt::AlignVCenter);
            row->setForeground(1, theme().faint);
            row->setChildIndicatorPolicy(QTreeWidgetItem::ShowIndicator);
            row->setExpanded(m_open.contains(tree.pathOf(child)) || module.children.size() == 1);
        }
        const Model& model = m_scene->model();
        for (const OpId op : module.ops | std::views::take(kMostRows)) {
            if (makesLiteral(model, op))
                continue;
            auto* row = new QTreeWidgetItem(parent, {qs(model[op].type)});
            row->setData(0, kOpRole, op.index);
            row->setIcon(0, familyIcon(familyOf(model[op])));
            row->setToolTip(0, plainTip(qs(describe(model, op))));
        }
        if (std::max(module.children.size(), module.ops.size()) > kMostRows)
            (new QTreeWidgetItem(parent, {"Ctrl+F finds the rest"}))->setFlags(Qt::NoItemFlags);
    }

    Document& m_document;
    QTreeWidget* m_tree;
    std::shared_ptr<const Scene> m_scene; // that the rows are of
    std::set<std::string> m_open;         // modules' paths
};

} // namespace

QWidget* makeStructurePanel(DocumentView& view) {
    return new StructurePanel(view.document());
}

} // namespace tensorloom::ui
