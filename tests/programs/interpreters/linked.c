/* Embeds Python, and refers to its variables. The linker then gives the program copies of those,
 * and the ones in the library are dead. */
#include <Python.h>

int main(int count, char **arguments) {
    void *volatile variables[] = {Py_None, &PyCode_Type, &PyDict_Type, &PyUnicode_Type};
    return variables[count % 4] ? Py_BytesMain(count, arguments) : 2;
}
