#pragma once

#include "ui/canvas/scene_painter.h"
#include "ui/canvas/tools/tool.h"
#include "ui/canvas/viewport.h"
#include "ui/document/document.h"

#include <QImage>
#include <QWidget>

#include <memory>
#include <optional>
#include <set>

class QMimeData;
class QPainter;

namespace tensorloom::ui {

// Shows a document's scene, and hands each press to the tool whose gesture it starts.
class Canvas : public QWidget {
    Q_OBJECT
public:
    explicit Canvas(Document& document);
    ~Canvas() override;

    Document& document() const { return m_document; }
    // Null until the first one arrives.
    const Scene* scene() const { return m_scene.get(); }
    const std::shared_ptr<const Scene>& sharedScene() const { return m_scene; }

    const Viewport& viewport() const { return m_viewport; }
    QRectF visibleArea() const { return m_viewport.toScene(QRectF(rect())); } // of the scene
    void setViewport(const Viewport& viewport);
    // The same, for the user's own panning and zooming.
    void moveView(const Viewport& viewport);
    void zoomBy(double factor, std::optional<QPointF> pixel = {});
    // The whole graph where that is legible, and else its top. It follows the canvas's size until the view is moved.
    void showStart();
    // A panel has taken so many pixels off its foot for a while. The picture is laid out and framed as if it had not.
    void setCoveredHeight(int pixels) { m_coveredHeight = pixels; }
    void frameAll();
    void frameSelection();
    // Scrolls, and zooms out, only as far as that takes. From `farScale` or further away, it zooms in too.
    void bringIntoView(const Parts& parts, double farScale = 0.4);
    // How much larger than life a graph that has the room is drawn; it starts the view anew.
    void setMagnification(double factor);

    // A folded group takes the mark of any op in it.
    void setMarks(std::map<Part, Mark> marks);

    // Kept after a gesture's edit until the scene that shows the edit arrives, so nothing flickers.
    Preview& preview() { return m_preview; }
    bool isHeld(Qt::Key key) const { return m_heldKeys.contains(key); }
    // Where the mouse is, or else the middle.
    QPoint pointerPixel() const;
    void askForEntryAtPointer();

    // A feature's gesture is asked before those that wire, move and select.
    void addGesture(StartGesture start) { m_gestures.insert(m_gestures.end() - kLastGestures, start); }
    // A feature's way with files that are dropped here, on a tensor or on nothing.
    struct FileDrop {
        std::function<QString(const QMimeData&)> fileIn; // empty for what it does not take
        void (*drop)(QWidget* parent, Document&, TensorId, const QString& path) = nullptr;
    };
    void setFileDrop(FileDrop files) { m_files = std::move(files); }

signals:
    void sceneAdopted();
    void viewChanged();
    void moved(const Viewport& from); // by the user
    // For others to paint over the scene, in its coordinates.
    void painted(QPainter* painter);
    void menuRequested(QPoint global);

protected:
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    void keyReleaseEvent(QKeyEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    static constexpr int kLastGestures = 4;

    QString fileIn(const QMimeData& dragged) const { return m_files.fileIn ? m_files.fileIn(dragged) : QString(); }
    Pointer pointerAt(QPointF pixel) const;
    Pointer pointerOf(const QMouseEvent& event) const;
    void adoptScene();
    void endGesture();
    void claimRoom();
    QRectF startRoom() const;
    double scaleToFit(const layout::Rect& area) const;
    void showFromTop(const layout::Rect& area);
    void frame(const QRectF& area);
    QRectF boundsOf(const Parts& parts) const;
    void keepInPlace(const layout::Diagram& former);
    void paintGrid(QPainter& painter) const;
    void paintFromAfar(QPainter& painter);

    Document& m_document;
    std::shared_ptr<const Scene> m_scene;
    Viewport m_viewport;
    double m_magnification = 1;
    Preview m_preview;
    Hit m_hovered;
    std::map<Part, Mark> m_marks;
    std::unique_ptr<OverlayPainter> m_overlays; // made again by the first frame after a change
    QImage m_overview;                          // kept between frames only to reuse its memory
    std::optional<QPointF> m_mouse;
    std::vector<StartGesture> m_gestures{startPanning,    startPreviewing, startCutting,  startWiring,
                                         startMovingNote, startMoving,     startSelecting};
    FileDrop m_files;
    std::unique_ptr<Tool> m_tool;
    std::set<int> m_heldKeys;
    bool m_isRevealPending = false;
    int m_coveredHeight = 0;
    bool m_isAtStart = true; // until the user or an edit moves the view
};

} // namespace tensorloom::ui
