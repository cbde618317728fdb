#include "objects.h"

PyMODINIT_FUNC PyInit__compiled() {
  static PyMethodDef methods[] = {{"checker", gnnserve::checker, METH_VARARGS, nullptr},
                                  {"list_shape", gnnserve::list_shape, METH_O, nullptr},
                                  {"fill", gnnserve::fill, METH_VARARGS, nullptr},
                                  {"fields", gnnserve::fields, METH_VARARGS, nullptr},
                                  {"merge", gnnserve::merge, METH_VARARGS, nullptr},
                                  {"neighbourhood", gnnserve::neighbourhood, METH_VARARGS, nullptr},
                                  {}};
  static PyModuleDef module{
      PyModuleDef_HEAD_INIT, "_compiled", nullptr, 0, methods, {}, {}, {}, {}};
  return PyModuleDef_Init(&module);
}
