# One GoogleTest program for each part that needs no torch.
plait_add_test(learn_processor SOURCES processor_test.cpp LIBRARIES hwy::hwy)
plait_add_test(learn_log SOURCES log_test.cpp)
