// Turns the type of each kernel parameter into a number. signature.py asks and reads.
template <class T, bool = __is_enum(T)> struct wb_number { static const int value = 0; };
template <class T> struct wb_number<T, true> : wb_number<__underlying_type(T)> {};
#define WB_NUMBER(T, N) template <> struct wb_number<T, false> { static const int value = N; };

// In decimal places: the depth of pointers, whether the elements are const, and their type.
template <class T> struct wb_parameter : wb_number<T> {};
template <class T> struct wb_parameter<T *> {
    static const int value = wb_parameter<T>::value + 10000;
};
template <class T> struct wb_parameter<const T> {
    static const int value = wb_parameter<T>::value + (wb_parameter<T>::value < 10000) * 1000;
};
template <class T> struct wb_parameter<volatile T> : wb_parameter<T> {};
template <class T> struct wb_parameter<const volatile T> : wb_parameter<const T> {};
template <class T> struct wb_parameter<T *__restrict__> : wb_parameter<T *> {};

// Every class without data, such as a tag or a static layout, has the number of this one.
struct wb_empty {};
template <class T, bool = __is_empty(T), class = wb_empty> struct wb_passed : wb_parameter<T> {};
template <class T, class E> struct wb_passed<T, true, E> : wb_parameter<E> {};

template <long long... CODES> struct wb_codes {};
template <class... T>
__device__ wb_codes<(long long)sizeof(T) * 100000 + wb_passed<T>::value...> wb_describe(void (*)(T...));
template <class CODES> __device__ char wb_answer;

// The struct that a kernel's parameter holds or points to, and the number of a field's type.
template <class T> struct wb_bare { typedef T type; };
template <class T> struct wb_bare<T *> : wb_bare<T> {};
template <class T> struct wb_bare<T *__restrict__> : wb_bare<T> {};
template <class T> struct wb_bare<T &> : wb_bare<T> {};
template <class T> struct wb_bare<const T> : wb_bare<T> {};
template <class T> struct wb_bare<volatile T> : wb_bare<T> {};
template <class T> struct wb_bare<const volatile T> : wb_bare<T> {};
template <int I, class T, class... MORE> struct wb_nth : wb_nth<I - 1, MORE...> {};
template <class T, class... MORE> struct wb_nth<0, T, MORE...> : wb_bare<T> {};
template <int I, class... T> __device__ typename wb_nth<I, T...>::type wb_held(void (*)(T...));
template <class T> struct wb_field : wb_number<T> {};
template <class T> struct wb_field<T &> : wb_field<T> {};
template <class T> struct wb_field<const T> : wb_field<T> {};

// A field that may be a pointer or an array, told as a parameter is.
template <class T> struct wb_member : wb_parameter<T> {};
template <class T, unsigned long N> struct wb_member<T[N]> : wb_member<T> {};
template <class T> struct wb_held_in : wb_bare<T> {};
template <class T, unsigned long N> struct wb_held_in<T[N]> : wb_held_in<T> {};
