// What holds for every control of the window, whichever panel it is in.

#include "engine/base/platform.h"
#include "engine/graph/annotations.h"
#include "engine/graph/model_edit.h"
#include "engine/graph/queries.h"
#include "engine/onnx/model_file.h"
#include "tests/support/graphs.h"
#include "tests/ui/user.h"
#include "ui/canvas/picture.h"

#include <QAbstractItemView>
#include <QAbstractSpinBox>
#include <QAction>
#include <QComboBox>
#include <QLineEdit>
#include <QSlider>
#include <QTabWidget>
#include <QTextDocument>
#include <QXmlStreamReader>

namespace tensorloom::test {
namespace {

constexpr const char* kOddName = "=<u>a</u> & \"b\",\n\xff";

// Calls `look` with each panel in front, and with nothing, an op, an input and weights selected.
void showEverything(User& user, const std::function<void()>& look) {
    const Model& model = user.model();
    for (const ui::Document* document = &user.document();
         const Parts& parts : {Parts{}, Parts{Part::of(model.main().ops.front())},
                               Parts{originOf(model, model.main().inputs.front().tensor)},
                               Parts{originOf(model, model.main().weights.front())}}) {
        user.document().select(parts);
        user.settle();
        QCOMPARE(document->selection().size(), parts.size());
        for (const QString& title : user.window.workbench().current()->panelTitles()) {
            user.showPanel(title);
            look();
            for (QTabWidget* tabs : user.window.findChildren<QTabWidget*>())
                for (int tab = 0; tabs->isVisible() && tab < tabs->count(); ++tab) {
                    tabs->setCurrentIndex(tab);
                    user.settle();
                    look();
                }
        }
        user.window.workbench().current()->resetWorkspace();
    }
}

bool isControl(const QWidget* widget) {
    const auto isKind = [](const QWidget* each) {
        return qobject_cast<const QAbstractButton*>(each) || qobject_cast<const QLineEdit*>(each) ||
               qobject_cast<const QComboBox*>(each) || qobject_cast<const QAbstractSpinBox*>(each) ||
               qobject_cast<const QSlider*>(each) || qobject_cast<const QAbstractItemView*>(each);
    };
    // Qt's own parts of a control go by that control.
    return widget->isVisible() && isKind(widget) && !isKind(widget->parentWidget()) &&
           !(widget->inherits("QToolButton") && widget->parent()->inherits("QTabBar"));
}

bool readsAsMarkup(const QString& words) {
    return words.contains("<u>") && Qt::mightBeRichText(words);
}

} // namespace

class ControlsTest : public QObject {
    Q_OBJECT
private slots:
    void everyControlHasATooltipAndAName() {
        User user;
        std::set<std::string> lacking;
        const auto look = [&] {
            for (const QWidget* widget : user.window.findChildren<QWidget*>()) {
                const bool explainsItsRows = qobject_cast<const QAbstractItemView*>(widget);
                if (isControl(widget) &&
                    (widget->accessibleName().isEmpty() || (widget->toolTip().isEmpty() && !explainsItsRows)))
                    lacking.insert(text("{} '{}{}'", widget->metaObject()->className(),
                                        widget->accessibleName().toStdString(),
                                        widget->property("text").toString().toStdString()));
            }
        };
        look();
        user.window.workbench().openExample(allExamples()[1]);
        user.settle();
        user.press(Qt::Key_F5);
        showEverything(user, look);
        for (const QAction* action : user.window.findChild<ui::Actions*>()->actions())
            if (action->toolTip().isEmpty())
                lacking.insert(action->text().toStdString());
        QCOMPARE(joined(std::vector(lacking.begin(), lacking.end())), "");
    }

    void noTwoCommandsShareAKey() {
        const User user;
        std::set<QKeySequence> taken;
        for (const QAction* action : user.window.findChild<ui::Actions*>()->actions())
            for (const QKeySequence& key : action->shortcuts())
                QVERIFY2(key.isEmpty() || taken.insert(key).second, qPrintable(key.toString()));
    }

    void everyPanelFitsALaptopsScreen() {
        User user;
        user.window.workbench().openExample(allExamples()[1]);
        user.settle();
        showEverything(user, [&] {
            QCOMPARE_LE(user.window.minimumSizeHint().width(), 1366);
            QCOMPARE_LE(user.window.minimumSizeHint().height(), 700);
        });
    }

    void oddNamesStayText() {
        const Snapshot plain =
            parse("g (float[n,2] x) => (float[n,2] y) <float[2] w = {1, 2}> { t = Add(x, w) y = Relu(t) }");
        ModelEdit edit(plain);
        for (const char* name : {"x", "w", "t", "y"})
            edit.renameTensor(tensorNamed(*plain, name), kOddName + std::string(name));
        for (const OpId op : plain->main().ops) {
            edit.renameOp(op, kOddName + std::to_string(op.index));
            annotate(edit.change(op), [](OpAnnotations& notes) { notes.position = Position{1, 2}; });
        }
        User user;
        orFail(writeModel(*edit.finish(), user.file("<u>m.onnx").toStdString()));
        user.window.workbench().open(user.file("<u>m.onnx"));
        user.settle();
        QVERIFY(annotationsOf(user.model()[plain->main().ops[0]]).position);
        user.press(Qt::Key_F5);

        QStringList markup;
        showEverything(user, [&] {
            for (const QWidget* widget : user.window.findChildren<QWidget*>()) {
                QStringList shown{widget->toolTip()};
                if (const auto* label = qobject_cast<const QLabel*>(widget);
                    label && label->textFormat() != Qt::PlainText)
                    shown << label->text();
                if (const auto* list = qobject_cast<const QAbstractItemView*>(widget); list && list->model())
                    for (const QModelIndex& cell :
                         list->model()->match(list->model()->index(0, 0), Qt::ToolTipRole, "<u>", -1,
                                              Qt::MatchContains | Qt::MatchRecursive))
                        shown << cell.data(Qt::ToolTipRole).toString();
                std::ranges::copy_if(shown, std::back_inserter(markup), readsAsMarkup);
            }
        });
        QCOMPARE(markup, QStringList());

        orFail(ui::writePicture(*user.canvas().scene(), user.file("m.svg")));
        QXmlStreamReader svg(ui::qs(orFail(MappedFile::open(user.file("m.svg").toStdString()))->bytes()));
        QString words;
        while (!svg.atEnd())
            if (svg.readNext() == QXmlStreamReader::Characters)
                words += svg.text();
        QVERIFY2(!svg.hasError(), qPrintable(svg.errorString()));
        QVERIFY(words.contains("<u>a</u>"));

        orFail(ui::writePicture(*user.canvas().scene(), user.file("m.dot")));
        const std::string dot(orFail(MappedFile::open(user.file("m.dot").toStdString()))->bytes());
        QVERIFY2(dot.contains("=<u>a</u> &amp; \\\"b\\\", \uFFFD"), dot.c_str());
    }
};

const bool kControlsRegistered = registerSuite<ControlsTest>();

} // namespace tensorloom::test

#include "controls_test.moc"
