#pragma once

#include "ui/canvas/canvas.h"
#include "ui/kit/kept_picture.h"

#include <QTransform>
#include <QWidget>

namespace tensorloom::ui {

// The whole graph in a corner of the canvas, while some of it is out of view. Dragging on it pans.
class Minimap : public QWidget {
public:
    explicit Minimap(Canvas& canvas);

protected:
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override { mouseMoveEvent(event); }
    void mouseMoveEvent(QMouseEvent* event) override;

private:
    void follow();
    QTransform sceneToMap() const;

    Canvas& m_canvas;
    KeptPicture m_picture{*this};
};

} // namespace tensorloom::ui
