# A project of its own, which finds an installed Tensorloom through CMAKE_PREFIX_PATH.
cmake_minimum_required(VERSION 3.21)
project(TrainSpirals LANGUAGES CXX)

if(NOT TARGET Tensorloom::engine)
  find_package(Tensorloom REQUIRED)
endif()

add_executable(train-spirals train_spirals.cpp)
target_link_libraries(train-spirals PRIVATE Tensorloom::engine)
