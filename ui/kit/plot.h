#pragma once

#include <QWidget>

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace tensorloom::ui {

// The part of a range that is in view.
struct Window {
    double start = 0; // both as fractions of the whole
    double extent = 1;

    // `anchor` is a fraction of the window, and stays where it is.
    Window zoomed(double factor, double anchor, double leastExtent) const;
    Window shifted(double windows) const;
    bool operator==(const Window&) const = default;
};

// The least of 1, 2 and 5 times a power of ten that is at least `least`.
double roundedUp(double least);

// Every picture of figures. It has the area inside the margins, the title, the legend and the tooltips; it turns
// clicks and arrow keys into choices; and it zooms and pans along its width where there is detail to see.
class Plot : public QWidget {
public:
    Plot(const QString& name, const QString& tip, QMarginsF margins = {});

protected:
    struct Key {
        QColor colour;
        std::string meaning;
    };

    struct Bar {
        double height = 0; // as a share of the area's
        QColor colour;
    };

    static constexpr double kHeadHeight = 22;
    static constexpr double kFootHeight = 18;

    // The other hooks are called only while there is.
    virtual bool hasData() const { return true; }
    virtual void paint(QPainter& painter) = 0;
    // Empty for the widget's own tooltip.
    virtual std::string tipAt(QPointF /*pixel*/) const { return {}; }
    // For a click, and for a drag that does not pan.
    virtual void chooseAt(QPointF /*pixel*/) {}
    // For an arrow key.
    virtual void moveChoice(QPoint /*by*/) {}
    // As a share of the whole; 1 for a plot that does not zoom.
    virtual double narrowestWindow() const { return 1; }
    // Where the keys zoom.
    virtual double xOfChoice() const { return area().center().x(); }
    virtual QRectF area() const { return QRectF(rect()).marginsRemoved(m_margins); }

    // Between pixels and shares of the whole width, which may reach beyond the area.
    double xOf(double share) const;
    double shareAt(double x) const;
    // The nearest of `count` equal columns.
    int columnAt(double x, int64_t count) const;
    void bringIntoView(double share);
    void keepWindowIn(Window& window) { m_window = &window; }
    void showAll();

    // The title, a note on it, and the keys that there is room for.
    void paintHead(QPainter& painter, const std::string& title, const std::vector<Key>& keys = {}) const;
    void paintFoot(QPainter& painter, const std::string& left, const std::string& right = {}) const;
    // Left of the area.
    void paintLabel(QPainter& painter, double y, const std::string& words, const QColor& colour) const;
    // Side by side, across the area.
    void paintBars(QPainter& painter, std::span<const Bar> bars) const;
    static void write(QPainter& painter, const QRectF& where, Qt::Alignment alignment, const std::string& words,
                      const QColor& colour);
    // Calls back for each of `count` items or, where they are more than the pixels, for each run of them.
    void forEachColumn(int64_t count, const std::function<void(int64_t first, int64_t end)>& visit) const;

    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

    std::string m_titleNote;

private:
    bool zooms() const { return hasData() && narrowestWindow() < 1; }
    void zoom(double factor, double x);

    QMarginsF m_margins;
    Window m_ownWindow;
    Window* m_window = &m_ownWindow;
    double m_pointerX = 0;
    bool m_isPanning = false;
};

} // namespace tensorloom::ui
