# What `cmake --install` puts in place. It relies on the libraries that it was built with; scripts/package.py adds them.
include(CMakePackageConfigHelpers)

set_target_properties(tensorloom tensorloom-cli engine_api PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
set_target_properties(tensorloom tensorloom-cli PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS tensorloom tensorloom-cli DESTINATION bin)
install(TARGETS short_spins LIBRARY DESTINATION lib)
install(TARGETS engine_api EXPORT engine LIBRARY DESTINATION lib FILE_SET HEADERS DESTINATION include)
install(EXPORT engine NAMESPACE Tensorloom:: FILE TensorloomTargets.cmake DESTINATION lib/cmake/Tensorloom)

execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.so.6 OUTPUT_VARIABLE standard_library
                OUTPUT_STRIP_TRAILING_WHITESPACE)
configure_file(cmake/TensorloomConfig.cmake.in TensorloomConfig.cmake @ONLY)
write_basic_package_version_file(TensorloomConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/TensorloomConfig.cmake ${PROJECT_BINARY_DIR}/TensorloomConfigVersion.cmake
        DESTINATION lib/cmake/Tensorloom)

install(FILES packaging/tensorloom.desktop DESTINATION share/applications)
install(FILES packaging/tensorloom.xml DESTINATION share/mime/packages)
install(FILES resources/icons/tensorloom.svg DESTINATION share/icons/hicolor/scalable/apps)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/tensorloom)
install(DIRECTORY docs examples DESTINATION share/doc/tensorloom)
# The manual links to these two.
install(FILES bindings/cpp/tensorloom.h DESTINATION share/doc/tensorloom/bindings/cpp)
install(FILES engine/training/data/README.md DESTINATION share/doc/tensorloom/engine/training/data)
