#include "ui/features/train/data_panel.h"

#include "engine/autodiff/gradients.h"
#include "engine/edits/data_fitting.h"
#include "engine/graph/typed_text.h"
#include "engine/training/picture_data.h"
#include "engine/training/setup_edits.h"
#include "ui/kit/dialogs.h"
#include "ui/kit/elided_label.h"
#include "ui/kit/layouts.h"
#include "ui/kit/theme.h"
#include "ui/workbench/document_view.h"
#include "ui/workbench/sheet.h"

#include <QComboBox>
#include <QFileInfo>
#include <QHeaderView>
#include <QPainter>
#include <QPushButton>
#include <QStyledItemDelegate>
#include <QTreeWidget>

namespace tensorloom::ui {
namespace {

enum DataListColumn { NameColumn, BarsColumn, ContentsColumn, UseColumn, FateColumn };

class BarsDelegate : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        QStyledItemDelegate::paint(painter, option, index);
        const auto bars = index.data(Qt::UserRole).value<QList<double>>();
        const QRectF area = QRectF(option.rect).adjusted(4, 6, -8, -6);
        if (bars.size() == 1)
            return painter->fillRect(QRectF(area.left(), area.center().y() - 4, area.width() * bars.front(), 8),
                                     theme().accent);
        const double width = area.width() / static_cast<double>(std::max<qsizetype>(bars.size(), 4));
        for (double left = area.left(); const double share : bars) {
            const double height = share > 0 ? std::max(1.0, share * area.height()) : 0;
            painter->fillRect(QRectF(left, area.bottom() - height, width - 1, height), theme().accent);
            left += width;
        }
    }
};

bool hasWeightsFromFile(const Model& model) {
    return std::ranges::any_of(parametersOf(model),
                               [&](TensorId weights) { return !annotationsOf(model[weights]).initialiser; });
}

} // namespace

DataPanel::DataPanel(DocumentView& view)
    : m_view(view), m_document(view.document()), m_chosen(m_document), m_options(new Form),
      m_rows(makeList("Columns and classes", 5,
                      "Drop a table, a text or a folder of pictures here, or choose a data set above.")),
      m_notes(makeParagraph("Data notes", "hint")) {
    m_options->setAccessibleName("Data settings");
    m_options->setMaximumWidth(380);
    m_options->hide();
    m_rows->setItemDelegateForColumn(BarsColumn, new BarsDelegate(m_rows));
    m_rows->setIconSize({280, 32});
    m_rows->setSelectionMode(QAbstractItemView::NoSelection);
    setLayout(columnLayout({makeHeader(), m_options, {m_rows, 1}, m_notes}, {.margins = {4, 0, 4, 8}, .spacing = 2}));
    connect(&m_document, &Document::modelChanged, this, &DataPanel::follow);
    connect(&m_chosen, &ChosenData::changed, this, [this] {
        if (!m_chosen.isBusy() && m_chosen.data() && m_chosen.data() != m_overview.data)
            m_shownSetup.reset();
        follow();
    });
}

QLayout* DataPanel::makeHeader() {
    m_source = makeChoice("Data set", "The examples to train on");
    m_source->setPlaceholderText("Choose data…");
    m_source->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    m_source->setMinimumContentsLength(13);
    connect(m_source, &QComboBox::activated, this, &DataPanel::chooseAt);
    m_summary = new ElidedLabel("Data summary");
    m_network = makeButton("Starting Network", {}, [this] { takeStartingNetwork(); });
    m_network->hide();
    m_fineTune = makeButton("Fine-tune", "Keep what the model has learned, and train only a last layer for this data",
                            [this] { fineTune(); });
    m_fineTune->hide();
    return rowLayout({m_source, BoxItem::gap(8), {m_summary, 1}, m_fineTune, m_network},
                     {.margins = {12, 8, 6, 4}, .spacing = 4});
}

void DataPanel::askForFile() {
    askForFileToOpen(this, "Choose Data File", "Data (*.csv *.tsv *.txt *.md *.npy *.npz *-ubyte *.gz)",
                     [this](const QString& path) { m_chosen.choose(path.toStdString()); });
}

void DataPanel::askForFolder() {
    ui::askForFolder(this, "Choose Picture Folder",
                     [this](const QString& path) { m_chosen.choose(path.toStdString()); });
}

void DataPanel::takeStartingNetwork() {
    adaptModel("add_starting_network");
}

void DataPanel::fineTune() {
    adaptModel("fine_tune");
}

void DataPanel::adaptModel(std::string_view command) {
    m_chosen.fetch([this, command](const Result<std::shared_ptr<const DataSet>>& data) {
        const Result<DataForm> form = attempt([&] {
            return formOf(*withTrainingSetup(emptyModel(), trainingSetupOf(m_document.model())), *orFail(data));
        });
        if (!form)
            return m_document.refuse(form.error());
        m_document.select({});
        if (m_document.apply({std::string(command), *form}))
            m_view.showPanel("Training");
    });
}

void DataPanel::chooseAt(int index) {
    const QString name = m_source->itemData(index).toString();
    const bool isLast = index == m_source->count() - 1;
    listSources();
    if (!name.isEmpty())
        m_chosen.choose(name.toStdString());
    else if (isLast)
        askForFolder();
    else
        askForFile();
}

void DataPanel::showEvent(QShowEvent*) {
    follow();
}

void DataPanel::listSources() {
    const QString chosen = qs(trainingSetupOf(m_document.model()).data.name);
    m_source->clear();
    const auto add = [&](const QString& title, const QString& name, const QString& tip) {
        m_source->addItem(title, name);
        m_source->setItemData(m_source->count() - 1, plainTip(tip), Qt::ToolTipRole);
    };
    for (const BuiltInData& data : builtInData())
        add(qs(data.name), qs(data.name), qs(data.summary));
    if (!chosen.isEmpty() && m_source->findData(chosen) < 0)
        add(QFileInfo(chosen).fileName(), chosen, chosen);
    add("File…", {}, "A table, a text, or a .npy, .npz or IDX file");
    add("Picture folder…", {}, "A folder that has a folder of pictures for each class");
    m_source->setCurrentIndex(chosen.isEmpty() ? -1 : m_source->findData(chosen));
}

void DataPanel::follow() {
    setRole(m_network, m_document.model().main().ops.empty() ? "primary" : "");
    const TrainingSetup setup = trainingSetupOf(m_document.model());
    if (!isVisible() || std::exchange(m_shownSetup, setup) == setup)
        return;
    listSources();
    m_worker.cancel();
    if (setup.data.name.empty())
        return present(DataOverview{});
    m_chosen.fetch([this](const Result<std::shared_ptr<const DataSet>>& data) {
        m_overview.data = data.value_or(nullptr);
        m_worker.start([this, data, model = m_document.snapshot()](const Job& job) {
            job.deliver([this, overview = attempt([&] { return overviewOf(*modelToTrain(model), orFail(data)); })] {
                present(overview);
            });
        });
    });
}

void DataPanel::present(const Result<DataOverview>& overview) {
    m_overview = overview.value_or(DataOverview{m_overview.data});
    setTextAndTip(m_summary, m_overview.data ? qs(describe(*m_overview.data)) : QString());
    setRole(m_notes, overview ? "hint" : "problem");
    setTextOrHide(m_notes, qs(overview ? overview->notes : overview.error().text()));
    m_network->setVisible(!m_overview.rows.empty());
    m_fineTune->setVisible(!m_overview.rows.empty() && !m_overview.form.isText &&
                           hasWeightsFromFile(m_document.model()));
    if (!m_overview.rows.empty())
        m_network->setToolTip(
            qs("Make the model " +
               describeStartingNetwork(m_overview.form, trainingSetupOf(m_document.model()).reconstructs == true)));
    listOptions();
    listRows();
}

void DataPanel::listRows() {
    using Use = DataSource::Use;
    const bool isTable = m_overview.data && !m_overview.data->columns.empty();
    m_rows->clear();
    for (const DataOverview::Row& shown : m_overview.rows) {
        const bool isTarget = isTable && &shown == m_overview.rows.data();
        QTreeWidgetItem* row = makeListRow({shown.name, "", shown.contents, isTarget ? "the target" : "", shown.fate});
        row->setData(BarsColumn, Qt::UserRole,
                     QVariant::fromValue(QList<double>(shown.bars.begin(), shown.bars.end())));
        row->setSizeHint(BarsColumn, {0, 36});
        row->setFont(NameColumn, textFont(13, isTarget));
        row->setIcon(FateColumn, QPixmap::fromImage(shown.pictures));
        m_rows->addTopLevelItem(row);
        if (!shown.use)
            continue;
        QComboBox* use = makeChoice(qs("Use of " + shown.name), "What becomes of this column");
        for (const auto& [title, value] : {std::pair{"left out", Use::LeftOut},
                                           {"standardised", Use::Standardised},
                                           {"encoded", Use::Encoded},
                                           {"as it is", Use::AsItIs}})
            if (!shown.holdsWords || value == Use::LeftOut || value == Use::Encoded)
                use->addItem(title, std::to_underlying(value));
        use->setCurrentIndex(use->findData(std::to_underlying(*shown.use)));
        connect(use, &QComboBox::activated, this, [this, use, name = shown.name] {
            DataSource source = trainingSetupOf(m_document.model()).data;
            source.columns[name] = static_cast<Use>(use->currentData().toInt());
            m_chosen.change(source);
        });
        m_rows->setItemWidget(row, UseColumn, widgetWith(rowLayout({use}, {.margins = {0, 0, 6, 0}})));
    }
    for (const auto& [column, pixels] : {std::pair{NameColumn, 140},
                                         {BarsColumn, isTable ? 104 : 200},
                                         {ContentsColumn, isTable ? 200 : 130},
                                         {UseColumn, 128}})
        m_rows->setColumnWidth(column, pixels);
    m_rows->setColumnHidden(UseColumn, !isTable);
}

void DataPanel::listOptions() {
    using Loss = TrainingSetup::Loss;
    const DataSet* data = m_overview.data.get();
    const TrainingSetup setup = trainingSetupOf(m_document.model());
    Sheet sheet(m_view);
    const auto addSource = [&](Field::Kind kind, const QString& label, const std::string& value, const QString& tip,
                               const std::function<void(DataSource&, const std::string&)>& set) -> Field& {
        sheet.add({kind, label, qs(value), tip, [this, set](const std::string& typed) {
                       DataSource source = trainingSetupOf(m_document.model()).data;
                       if (const Result<void> read = attempt([&] { set(source, typed); }); !read)
                           return m_document.refuse(read.error());
                       m_chosen.change(source);
                   }});
        return sheet.fields.back();
    };
    if (data && !data->columns.empty()) {
        QStringList& names =
            addSource(Field::Kind::Choice, "predict", data->targetName, "The column that holds the targets",
                      [](DataSource& source, const std::string& name) { source.targets = name; })
                .items;
        names << qs(data->targetName);
        for (const DataColumn& column : data->columns)
            names << qs(column.name);
    } else if (!setup.data.name.empty() && !isBuiltInData(setup.data.name) &&
               !(data && (data->isText || !data->classNames.empty()))) {
        addSource(Field::Kind::Text, "targets", setup.data.targets,
                  "Their column in a table, their array in a .npz file, or a file of their own",
                  [](DataSource& source, const std::string& name) { source.targets = name; })
            .placeholder = "guessed";
    }
    if (data && data->isText) {
        addSource(Field::Kind::Choice, "tokens",
                  std::string(DataSource::kTokenNames[std::to_underlying(setup.data.tokens)]),
                  "Characters alone, or the commonest words too",
                  [](DataSource& source, const std::string& name) {
                      source.tokens = name == "words" ? DataSource::Tokens::Words : DataSource::Tokens::Characters;
                  })
            .items = {"characters", "words"};
        addSource(Field::Kind::Text, "context", std::to_string(setup.data.context),
                  "How many tokens the model sees at once",
                  [](DataSource& source, const std::string& typed) { source.context = readInteger(typed); });
    } else if (data) {
        const auto goal = [](Loss loss, bool reconstructs) {
            return Argument{Argument::Record{{"loss", toArgument(loss)}, {"reconstruct", toArgument(reconstructs)}}};
        };
        const bool classifies = setup.loss == Loss::Automatic ? hasClasses(*data) : setup.loss < Loss::SquaredError;
        sheet.choice("goal", "What the model is to give for an example. It settles the loss and the views of results.",
                     {"its class", "a number", "itself (autoencoder)"},
                     setup.reconstructs == true ? 2
                     : classifies               ? 0
                                                : 1,
                     {"set_training"},
                     {goal(hasClasses(*data) ? Loss::Automatic : Loss::CrossEntropy, false),
                      goal(Loss::SquaredError, false), goal(Loss::Automatic, true)});
    }
    if (data && isPicture(m_overview.form.example)) {
        addSource(Field::Kind::Text, "resize to", setup.data.side ? std::to_string(*setup.data.side) : "",
                  "Pixels each way",
                  [](DataSource& source, const std::string& typed) {
                      source.side = typed.empty() ? std::nullopt : std::optional(readInteger(typed));
                  })
            .placeholder = qs(shapeText(std::span(m_overview.form.example).subspan(1)));
        sheet.choice(
            "augment", "Varies the training pictures anew in each step", {"no", "shifts", "shifts and flips"},
            std::to_underlying(setup.augmentation), {"set_training"},
            {oneField("augment", "none"), oneField("augment", "shifts"), oneField("augment", "shifts-and-flips")});
    }
    m_options->setVisible(!sheet.fields.empty());
    m_options->setFixedHeight(34 * static_cast<int>(sheet.fields.size()) + 24);
    m_options->setFields({}, std::move(sheet.fields));
}

} // namespace tensorloom::ui
