tensorloom_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_library(ui STATIC ${sources})
set_target_properties(ui PROPERTIES AUTOMOC ON)
target_link_libraries(ui PUBLIC engine Qt6::Widgets Qt6::Svg PRIVATE PkgConfig::Sound)
# The hot loops are in Qt and the engine, and -O1 compiles much faster.
target_compile_options(ui PRIVATE $<$<CONFIG:Release>:-O1>)
target_precompile_headers(ui PRIVATE ${TENSORLOOM_STANDARD_HEADERS} <QAction> <QApplication> <QBoxLayout> <QComboBox>
                          <QDialog> <QKeyEvent> <QLabel> <QLineEdit> <QPainter> <QPushButton> <QThreadPool> <QTreeWidget>)
tensorloom_batch(ui)
add_dependencies(generated ui_autogen)

file(GLOB_RECURSE resources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/resources/*)
qt_add_resources(ui resources BASE ${PROJECT_SOURCE_DIR}/resources FILES ${resources})
