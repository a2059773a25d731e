#pragma once

#include "engine/graph/model.h"
#include "tests/support/suites.h"
#include "ui/document/captions.h"
#include "ui/kit/controls.h"
#include "ui/shell/main_window.h"
#include "ui/workbench/document_view.h"
#include "ui/workbench/workbench.h"

#include <QApplication>
#include <QMimeData>
#include <QPoint>
#include <QString>
#include <QTemporaryDir>

namespace tensorloom::test {

// How long a test waits for the editor, in milliseconds.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr int kPatience = 900'000;
#else
constexpr int kPatience = 120'000;
#endif

// Someone at a fresh window, with a mouse, a keyboard and a folder of their own. Every action waits until the
// editor has caught up. Boxes are named as their op or tensor is; what cannot be found throws, failing the test.
class User {
public:
    User();

    ui::MainWindow window;

    ui::Document& document() const { return window.workbench().current()->document(); }
    ui::Canvas& canvas() const { return window.workbench().current()->canvas(); }
    const Model& model() const { return document().model(); }
    QString file(const QString& name) const { return m_folder.filePath(name); }
    QString message() const { return window.banner().message(); }

    // Writes a graph in ONNX's text syntax to a file, and opens that.
    void openGraph(const std::string& graph);
    void open(const QString& path);
    void settle();

    void press(Qt::Key key, Qt::KeyboardModifiers modifiers = {});
    // Into whatever has the focus, followed by Enter.
    void type(const QString& words);
    void fill(const QString& field, const QString& words);
    void command(const QString& name);
    void chooseFile(const QString& path);
    void clickControl(const QString& name);
    void showPanel(const QString& title);

    // Clicks a row of the list with that accessible name.
    void clickRow(const QString& list, const QString& firstCell);
    // Right-clicks, and clicks the entry of the menu that opens.
    void chooseFromMenu(QPoint pixel, const QString& entry);
    // Goes to the best match of Ctrl+F.
    void find(const QString& query);

    void click(QPoint pixel, Qt::KeyboardModifiers modifiers = {});
    void doubleClick(QPoint pixel);
    void drag(QPoint from, QPoint to, Qt::KeyboardModifiers modifiers = {}, Qt::MouseButton button = Qt::LeftButton);
    void dropOnCanvas(const QMimeData& dragged, QPoint pixel);
    void addAt(QPoint pixel, const QString& entry);
    void addAfterSelection(const QString& entry);

    const layout::Box& box(const std::string& name) const;
    const layout::Wire& wireFrom(const std::string& name) const;
    QPoint pixelOf(layout::Point point) const;
    QPoint titleOf(const std::string& name) const;
    QPoint resultPin(const std::string& name) const { return pixelOf(box(name).outputs.at(0).at); }
    QPoint operandPin(const std::string& name, int pin = 0) const { return pixelOf(box(name).inputs.at(pin).at); }
    // On the wire that leaves a box.
    QPoint wireAfter(const std::string& name) const;
    // The names of the selected ops, in the order of their ids.
    std::string selectedOps() const;
    // What is written on the wire that leaves a box.
    QString shapeAfter(const std::string& name) const;

    // The visible control with that accessible name, in the dialog if one is open.
    template <class Control>
    Control* control(const QString& name) const {
        const QWidget* front = QApplication::activeModalWidget() ? QApplication::activeModalWidget() : &window;
        for (Control* each : front->findChildren<Control*>())
            if (each->isVisible() && each->accessibleName() == name)
                return each;
        fail("No control is named {}.", name.toStdString());
    }

private:
    QTemporaryDir m_folder;
};

} // namespace tensorloom::test
